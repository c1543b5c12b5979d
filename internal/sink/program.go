package sink

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

const icebergProgram = "colid-iceberg"

// FindIcebergProgram returns the path of the program that runs an Iceberg sink. One beside this program comes before one on PATH.
func FindIcebergProgram() (string, error) {
	places := []string{icebergProgram}
	if own, err := os.Executable(); err == nil {
		places = []string{filepath.Join(filepath.Dir(own), icebergProgram), icebergProgram}
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return path, nil
		}
	}
	return "", errors.New("an Iceberg sink needs the program colid-iceberg, beside colid or on PATH. " +
		"Take it from the archive that has colid, or run go install ./cmd/colid-iceberg in colid's source")
}
