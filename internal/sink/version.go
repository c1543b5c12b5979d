package sink

import (
	"encoding/binary"
	"encoding/json"
	"math/bits"

	"github.com/colid/colid/resolver"
)

// A Version says which event last wrote a key.
type Version struct {
	Position resolver.Position
	Time     resolver.Time
	// Partition is the source topic's.
	Partition int32
	// Inexact marks a position that is not the change's own place in a log: a snapshot's, or a time.
	Inexact bool
}

// An Origin says where a cell's value comes from, if not from its row's Version.
type Origin struct {
	// At is the position of the event that had the value, or the earliest that could have it.
	At resolver.Position `json:"at,omitzero"`
	// Moved says that the row changed its key at At, and that the value is the one that it had under its old key.
	Moved bool `json:"moved,omitempty"`
	// Dropped says that the source has no such column by now.
	Dropped bool `json:"dropped,omitempty"`
}

// OriginsCell returns the stored form of a row's origins.
func OriginsCell(origins map[int]Origin) Cell {
	if len(origins) == 0 {
		return Cell{}
	}
	text, _ := json.Marshal(origins)
	return Cell{Kind: Value, Data: text}
}

// DecodeOrigins reads what OriginsCell wrote.
func DecodeOrigins(text []byte) (map[int]Origin, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var origins map[int]Origin
	if json.Unmarshal(text, &origins) != nil {
		return nil, Blocked(CodeState, "a row's "+UnchangedColumn+" is not what colid wrote", FixRebuild)
	}
	return origins, nil
}

// AppendPosition appends bytes that sort as positions do. A Version's bytes start with them.
func AppendPosition(dst []byte, p resolver.Position) []byte {
	for _, n := range [...]uint64{uint64(p.Epoch), uint64(p.File + 1), uint64(p.Offset), uint64(p.Row)} {
		var digits [8]byte
		binary.BigEndian.PutUint64(digits[:], n)
		size := (bits.Len64(n) + 7) / 8
		dst = append(append(dst, byte(size)), digits[8-size:]...)
	}
	return dst
}

// Append appends the version's stored form.
func (v Version) Append(dst []byte) []byte {
	partition := uint64(v.Partition) << 1
	if v.Inexact {
		partition |= 1
	}
	return binary.AppendUvarint(binary.AppendUvarint(AppendPosition(dst, v.Position), partition), uint64(v.Time))
}

var errBadVersion = Blocked(CodeState, "a row's version is not one that colid wrote", FixRebuild)

// DecodeVersion reads what Append wrote. No bytes, as in an adopted row, are older than every event.
func DecodeVersion(data []byte) (Version, error) {
	if len(data) == 0 {
		return Version{}, nil
	}
	var numbers [4]int64
	for i := range numbers {
		if len(data) == 0 || data[0] > 8 || int(data[0]) >= len(data) {
			return Version{}, errBadVersion
		}
		for _, digit := range data[1 : 1+data[0]] {
			numbers[i] = numbers[i]<<8 | int64(digit)
		}
		data = data[1+data[0]:]
	}
	partition, size := binary.Uvarint(data)
	time, rest := binary.Uvarint(data[max(size, 0):])
	if size <= 0 || rest <= 0 {
		return Version{}, errBadVersion
	}
	return Version{
		Position: resolver.Position{Epoch: int(numbers[0]), File: numbers[1] - 1, Offset: numbers[2], Row: int(numbers[3])},
		Time:     resolver.Time(time), Partition: int32(partition >> 1), Inexact: partition&1 == 1,
	}, nil
}
