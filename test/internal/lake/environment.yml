# The S3 server.
channels: [conda-forge]
dependencies: [seaweedfs=4.18]
