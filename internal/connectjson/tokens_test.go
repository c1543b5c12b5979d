package connectjson

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func TestPlainPrefixStopsAtTheFirstOtherByte(t *testing.T) {
	isPlain := func(b byte) bool { return b >= 0x20 && b <= 0x7f && b != '"' && b != '\\' }
	for first := range 256 {
		for second := range 256 {
			for _, at := range []int{0, 3, 6, 7, 15, 16} {
				text := bytes.Repeat([]byte("a"), 18)
				text[at], text[at+1] = byte(first), byte(second)
				want := slices.IndexFunc(append(text, 0), func(b byte) bool { return !isPlain(b) })
				if got := plainPrefix(text); got != want {
					t.Fatalf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}

// A payload has the members of payloadFields, for a decoder that knows nothing of ours.
type payload struct {
	Text   *string             `json:"t"`
	Small  *int8               `json:"s"`
	Medium *int32              `json:"m"`
	Large  *int64              `json:"l"`
	Double *float64            `json:"d"`
	Flag   *bool               `json:"f"`
	List   *[]*int16           `json:"a"`
	Object *map[string]*string `json:"o"`
	Inner  *struct {
		X *int64 `json:"x"`
	} `json:"i"`
}

const payloadFields = `{"field":"t","optional":true,"type":"string"},{"field":"s","optional":true,"type":"int8"},
{"field":"m","optional":true,"type":"int32"},{"field":"l","optional":true,"type":"int64"},
{"field":"d","optional":true,"type":"double"},{"field":"f","optional":true,"type":"boolean"},
{"field":"a","optional":true,"type":"array","items":{"optional":true,"type":"int16"}},
{"field":"o","optional":true,"type":"map","keys":{"type":"string"},"values":{"optional":true,"type":"string"}},
{"field":"i","optional":true,"type":"struct","fields":[{"field":"x","optional":true,"type":"int64"}]}`

var payloads = []string{
	`{"t":"plain text of some length","s":-128,"m":2147483647,"l":999999999999999999,"d":-1.5e-3,"f":true,"a":[1,null,-32768],"o":{"k":"v","":null},"i":{"x":0}}`,
	`{"t":"é\"\\\n\u00e9\ud83d\ude00 😀","s":127,"m":-2147483648,"l":-9223372036854775808,"d":0.25E+2,"f":false,"a":[],"o":{},"i":{}}`,
	" {\r\n\t\"i\" : { \"x\" : 9223372036854775807 } , \"\\u0074\" : \"\" , \"a\" : [ 10 , -0 ] , \"o\" : { \"a\" : \"b\" } } ",
	`{"t":null,"s":null,"l":1,"m":null}`,
}

// agreement returns a check that colid takes the payloads that the library does, and writes the same values back.
func agreement(t testing.TB) func(t testing.TB, text []byte) (taken bool) {
	var r Reader
	var cache Cache
	schema, _, err := r.Read(&cache, record(payloadFields, "{}"))
	if err != nil {
		t.Fatal(err)
	}
	w, err := NewWriter(schema.String())
	if err != nil {
		t.Fatal(err)
	}
	return func(t testing.TB, text []byte) bool {
		var want *payload
		theirs := strict.Unmarshal(text, &want, strict.RejectUnknownMembers(true))
		schema, body, ours := r.Read(&cache, record(payloadFields, string(text)))
		if ours == nil && theirs != nil && jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
			// Connect spells three doubles as strings, and a map's repeated key is passed on as it came.
			if strings.Contains(theirs.Error(), `duplicate object member name`) && strings.Contains(theirs.Error(), `"/o"`) ||
				bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity")) {
				return false
			}
		}
		if (ours == nil) != (theirs == nil) {
			t.Fatalf("%q: colid says %v, and the library %v", text, ours, theirs)
		}
		if ours != nil {
			return false
		}
		var got struct{ Payload *payload }
		if schema != nil {
			err = json.Unmarshal(w.Append(nil, body, false), &got)
		}
		if err != nil || !reflect.DeepEqual(got.Payload, want) {
			t.Fatalf("%q comes back as %s (%v)", text, w.Append(nil, body, false)[len(w.prefix):], err)
		}
		return true
	}
}

func TestPayloadsWithTyposReadAsTheLibraryReadsThem(t *testing.T) {
	const alphabet = "{}[],:\"\\ \t\n\v\x00\x1f\x7f\x80\xc3\xff-+.eE0123456789tfnulsad/_x"
	agree, random := agreement(t), rand.New(rand.NewPCG(3, 4))
	taken := 0
	for i := range 40_000 {
		text := []byte(payloads[i%len(payloads)])
		for range random.IntN(3) {
			at := random.IntN(len(text))
			text = slices.Replace(text, at, at+random.IntN(2), []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]...)
		}
		if agree(t, text) {
			taken++
		}
	}
	if taken < 10_000 || taken > 35_000 {
		t.Errorf("%d payloads were valid, so one side is hardly tried", taken)
	}
}

func TestIntegersAroundEveryLimitReadAsTheLibraryReadsThem(t *testing.T) {
	agree := agreement(t)
	for power := range 64 {
		for step := range uint64(3) {
			digits := strconv.FormatUint(1<<power+step-1, 10)
			for _, number := range []string{digits, "-" + digits, digits + "0", "0" + digits, digits + ".0", digits + "e0"} {
				for _, member := range []string{"s", "m", "l", "d"} {
					agree(t, []byte(`{"`+member+`":`+number+`}`))
				}
			}
		}
	}
}

func FuzzPayload(f *testing.F) {
	for _, text := range payloads {
		f.Add([]byte(text))
	}
	agree := agreement(f)
	f.Fuzz(func(t *testing.T, text []byte) { agree(t, text) })
}
