package connectjson

import (
	"encoding/binary"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
)

// tokens reads JSON for a caller that knows from a schema what must come next, which is much quicker than a
// general decoder. It takes exactly RFC 8259, in valid UTF-8. The library reads every string that is not plain ASCII.
type tokens struct {
	input []byte
	at    int
	// unquoted is room for such a string.
	unquoted []byte
}

// peek passes white space, and returns the next byte, or zero at the end.
func (t *tokens) peek() byte {
	for ; t.at < len(t.input); t.at++ {
		if b := t.input[t.at]; b > ' ' || b != ' ' && b != '\t' && b != '\r' && b != '\n' {
			return b
		}
	}
	return 0
}

// takeExactly passes a text, if that comes next with no white space before it.
func (t *tokens) takeExactly(text string) bool {
	rest := t.input[t.at:]
	if len(rest) < len(text) || string(rest[:len(text)]) != text {
		return false
	}
	t.at += len(text)
	return true
}

// take passes a bracket, a comma or a colon, if that comes next.
func (t *tokens) take(mark byte) bool {
	if t.peek() != mark {
		return false
	}
	t.at++
	return true
}

// text reads a string. The content is valid until the next call.
func (t *tokens) text() (content []byte, valid bool) {
	if t.peek() != '"' {
		return nil, false
	}
	rest := t.input[t.at:]
	end := 1 + plainPrefix(rest[1:])
	if end < len(rest) && rest[end] == '"' {
		t.at += end + 1
		return rest[1:end], true
	}
	for ; end < len(rest) && rest[end] != '"'; end++ {
		if rest[end] == '\\' {
			end++
		}
	}
	if end >= len(rest) {
		return nil, false
	}
	var err error
	t.unquoted, err = jsontext.AppendUnquote(t.unquoted[:0], rest[:end+1])
	t.at += end + 1
	return t.unquoted, err == nil
}

// plainPrefix counts the leading bytes that are ASCII and stand for themselves in a JSON string.
func plainPrefix(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		// Each term sets the high bit of a byte of its kind. A borrow can mark further bytes, but only after a true one.
		word := binary.LittleEndian.Uint64(text[n:])
		marks := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs
		if marks != 0 {
			return n + bits.TrailingZeros64(marks)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] < 0x80 && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// maxExactDigits is how many digits an int64 holds, whatever they are.
const maxExactDigits = 18

// A number is a JSON number as it was written. If that is as an integer of at most maxExactDigits, value has it too.
type number struct {
	text     []byte
	value    int64
	hasValue bool
}

// number reads the number that peek has found the start of.
func (t *tokens) number() (n number, valid bool) {
	start := t.at
	negative := t.takeExactly("-")
	first := t.at
	value, count := t.digits()
	if count == 0 || count > 1 && t.input[first] == '0' {
		return n, false
	}
	if negative {
		value = -value
	}
	if t.takeExactly(".") && !t.takeDigits() {
		return n, false
	}
	if t.takeExactly("e") || t.takeExactly("E") {
		_ = t.takeExactly("+") || t.takeExactly("-")
		if !t.takeDigits() {
			return n, false
		}
	}
	return number{t.input[start:t.at], value, count <= maxExactDigits && t.at == first+count}, true
}

func (t *tokens) takeDigits() bool {
	_, count := t.digits()
	return count > 0
}

// digits passes a run of digits. value wraps around if there are more than maxExactDigits.
func (t *tokens) digits() (value int64, count int) {
	for _, b := range t.input[t.at:] {
		if b-'0' > 9 {
			break
		}
		value, count = 10*value+int64(b-'0'), count+1
	}
	t.at += count
	return value, count
}
