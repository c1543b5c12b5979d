package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	storage "github.com/apache/iceberg-go/io"
	_ "github.com/apache/iceberg-go/io/gocloud/s3" // registers the schemes of S3
)

// The library never syncs a local file, so after a power cut a commit could name files that are not there.
func init() {
	for _, scheme := range []string{"", "file"} {
		storage.Unregister(scheme)
		storage.Register(scheme, func(context.Context, *url.URL, map[string]string) (storage.IO, error) { return syncedFS{}, nil })
	}
}

// syncedFS has a file on the disk once it is closed.
type syncedFS struct{ storage.LocalFS }

func (s syncedFS) Create(name string) (storage.FileWriter, error) {
	created, err := s.LocalFS.Create(name)
	if file, isFile := created.(*os.File); isFile && err == nil {
		return syncedFile{file}, nil
	}
	return created, err
}

func (s syncedFS) WriteFile(name string, content []byte) error { return writeFile(s, name, content) }

type syncedFile struct{ *os.File }

func (f syncedFile) Close() error {
	return errors.Join(f.Sync(), f.File.Close(), syncDir(filepath.Dir(f.Name())))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func createFile(files storage.IO, path string) (io.WriteCloser, error) {
	writable, can := files.(storage.WriteFileIO)
	if !can {
		return nil, fmt.Errorf("the storage of %s cannot be written to", path)
	}
	return writable.Create(path)
}

func writeFile(files storage.IO, path string, content []byte) error {
	out, err := createFile(files, path)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	return errors.Join(err, out.Close())
}

func readFile(files storage.IO, path string) ([]byte, error) {
	in, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(in)
}

// removeFiles is for files that nothing names, so a failure costs only their room.
func removeFiles(files storage.IO, paths ...string) {
	for _, path := range paths {
		_ = files.Remove(path)
	}
}

// listFiles returns as many of the paths below a location as it can find.
func listFiles(files storage.IO, location string) (paths []string) {
	if listable, can := files.(storage.ListableIO); can {
		_ = listable.WalkDir(location, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}
