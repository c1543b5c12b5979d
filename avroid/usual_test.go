package avroid

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// The checks of Cursor.skip, which the fuzz test holds against goavro, must come to the same end or the same error.
func TestUsualFormsChangeNoVerdict(t *testing.T) {
	edges := []byte{0, 0, 1, 2, 2, 2, 3, 4, 0x0f, 0x10, 0x7e, 0x7f, 0x80, 0x80, 0x80, 0x81, 0x82, 0xfe, 0xff, 0xff}
	random := rand.New(rand.NewPCG(5, 6))
	for _, typ := range []string{"string", "bytes", "long", "int", "boolean", "float", "double"} {
		for _, form := range []string{`%q`, `["null",%q]`, `[%q,"null"]`} {
			field := fmt.Sprintf(form, typ)
			text := `{"type":"record","name":"R","fields":[{"name":"a","type":` + field + `},{"name":"b","type":` + field + `}]}`
			quick, err := Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			thorough, _ := Parse(text)
			thorough.reader.forms = []usualForm{noUsualForm, noUsualForm}
			valid := 0
			for range 10_000 {
				body := make([]byte, []int{random.IntN(30), 300}[random.IntN(2)])
				for i := range min(len(body), 24) {
					body[i] = edges[random.IntN(len(edges))]
				}
				for i := range min(random.IntN(2)*random.IntN(12), len(body)-1) { // a long number, after a tag
					body[1+i] |= 0x80
				}
				var got, want Cursor
				end, ours := quick.ScanFirst(&got, body)
				wantEnd, theirs := thorough.ScanFirst(&want, body)
				if end != wantEnd || fmt.Sprint(ours) != fmt.Sprint(theirs) || ours == nil && !slices.Equal(got.starts, want.starts) {
					t.Fatalf("%s, %x: got %v and %v, want %v and %v", field, body, got.starts, ours, want.starts, theirs)
				}
				if ours == nil {
					valid++
				}
			}
			if valid < 20 {
				t.Errorf("%s: only %d records were valid", field, valid)
			}
		}
	}
}
