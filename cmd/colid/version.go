package main

// version is set by the linker in a release.
var version string
