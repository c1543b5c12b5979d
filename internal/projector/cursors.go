package projector

import "github.com/colid/colid/avroid"

// Cursors have scanned the key and the value that were last looked at, if those have a schema.
func (l *Lane) Cursors() (key, value *avroid.Cursor) { return &l.key.cursor, &l.value.cursor }
