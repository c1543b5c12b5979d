package iceberg

import (
	"bytes"
	"slices"

	"github.com/apache/iceberg-go"
	tables "github.com/apache/iceberg-go/table"
)

// fullManifest is how many files a manifest must list for a commit to leave it alone. Smaller ones are joined.
const fullManifest = 200

// listed returns all files: those with rows, and then those with deletes.
func (s *fileSet) listed() (files []*listedFile) {
	for _, f := range s.sorted() {
		files = append(files, &f.listedFile)
	}
	for _, f := range s.deletes {
		files = append(files, &f.listedFile)
	}
	return files
}

// writeManifests gives a snapshot its list of manifests, and leaves the file set as that snapshot has it.
func (t *table) writeManifests(snapshot *tables.Snapshot, schema *iceberg.Schema) error {
	var manifests []iceberg.ManifestFile
	for _, content := range []iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes} {
		some, err := t.manifestsOf(content, snapshot, schema)
		if err != nil {
			return err
		}
		manifests = append(manifests, some...)
	}
	var list bytes.Buffer
	err := iceberg.WriteManifestList(formatVersion, &list, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, manifests)
	if err != nil {
		return err
	}
	snapshot.ManifestList = t.newPath("metadata", "-list.avro")
	if err := writeFile(t.fs, snapshot.ManifestList, list.Bytes()); err != nil {
		return err
	}
	t.files.removed = nil
	t.files.manifests, err = iceberg.ReadManifestList(&list) // which has given the new ones their sequence number
	return err
}

// manifestsOf returns the manifests of data files or of deletes: a new one if any file has come or gone, and the old ones that stay.
func (t *table) manifestsOf(content iceberg.ManifestContent, snapshot *tables.Snapshot, schema *iceberg.Schema) ([]iceberg.ManifestFile, error) {
	isOther := func(f *listedFile) bool {
		return (f.ContentType() == iceberg.EntryContentData) != (content == iceberg.ManifestContentData)
	}
	files, removed := slices.DeleteFunc(t.files.listed(), isOther), slices.DeleteFunc(slices.Clone(t.files.removed), isOther)
	sizes := map[string]int{}
	for _, f := range files {
		sizes[f.manifest]++
	}
	changed := len(removed) > 0 || sizes[""] > 0
	for _, f := range removed {
		delete(sizes, f.manifest)
	}
	stays := func(manifest string) bool {
		return manifest != "" && (sizes[manifest] >= fullManifest || sizes[manifest] > 0 && !changed)
	}
	kept := slices.DeleteFunc(slices.Clone(t.files.manifests), func(m iceberg.ManifestFile) bool { return !stays(m.FilePath()) })
	if !changed {
		return kept, nil
	}
	written, err := t.writeManifest(content, snapshot, schema, slices.DeleteFunc(files, func(f *listedFile) bool { return stays(f.manifest) }), removed)
	return append([]iceberg.ManifestFile{written}, kept...), err
}

func (t *table) writeManifest(content iceberg.ManifestContent, snapshot *tables.Snapshot, schema *iceberg.Schema, files, removed []*listedFile) (iceberg.ManifestFile, error) {
	var out bytes.Buffer
	w, err := iceberg.NewManifestWriter(formatVersion, &out, *iceberg.UnpartitionedSpec, schema, snapshot.SnapshotID, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	path := t.newPath("metadata", "-manifest.avro")
	for _, f := range files {
		write := w.Existing
		if f.entry == nil {
			write = w.Add
			f.entry = iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshot.SnapshotID, &snapshot.SequenceNumber, &snapshot.SequenceNumber, f.DataFile)
		}
		if err := write(f.entry); err != nil {
			return nil, err
		}
		f.manifest = path
	}
	for _, f := range removed {
		if err := w.Delete(f.entry); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	if err := writeFile(t.fs, path, out.Bytes()); err != nil {
		return nil, err
	}
	return w.ToManifestFile(path, int64(out.Len()))
}
