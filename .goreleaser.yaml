version: 2
project_name: colid

builds:
  - &program
    id: colid
    main: ./cmd/colid
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
  - <<: *program
    id: colid-iceberg
    main: ./cmd/colid-iceberg
    binary: colid-iceberg

archives:
  - formats: [tar.gz]
    files: [README*, LICENSE*, colid.schema.json, docs/**, deploy/**]

checksum:
  name_template: checksums.txt
