package avroid

import (
	"encoding/binary"
	"math/bits"
)

// A usualForm tells skipUsual how to recognise most values of a field by their first bytes: a null, a boolean, a float,
// a number that cannot be too large, or a text of under 8 KiB. It refuses nothing. What it does not recognise, valid or
// not, is left to Cursor.skip, which has all the checks and their messages.
type usualForm struct {
	layout layout
	// valueTag is the byte that says that an optional field is not null.
	valueTag byte
}

type layout uint8

const (
	otherLayout layout = iota
	textLayout
	longLayout
	intLayout
	booleanLayout
	floatLayout
	doubleLayout
	// optional is added to the layout of a union with null.
	optional
)

var noUsualForm = usualForm{layout: otherLayout}

var layouts = map[kind]layout{
	kindString: textLayout, kindBytes: textLayout, kindLong: longLayout, kindInt: intLayout,
	kindBoolean: booleanLayout, kindFloat: floatLayout, kindDouble: doubleLayout,
}

func usualFormOf(s step) usualForm {
	return usualForm{layout: layouts[s.typ.kind] + optional*layout(s.tagged), valueTag: s.nullTag ^ 2}
}

const (
	continuationBits = 0x8080808080808080
	// lookAhead is the most that skipUsual reads of a field: a union's tag and a long of nine bytes.
	lookAhead = 10
)

// skipUsual notes the starts of the fields from i on, for as long as they have their usual form. It returns the first
// field that it has not passed, and where that starts, which is beyond buf if the field before it is cut short.
//
// The scan spends its time in this loop. It calls nothing, so that its variables stay in registers.
func skipUsual(buf []byte, forms []usualForm, starts []int32, i, at int) (int, int) {
	buf, starts = buf[:len(buf):len(buf)], starts[:len(forms)]
	for ; uint(i) < uint(len(forms)) && uint(at+lookAhead) <= uint(len(buf)); i++ {
		ahead, form := (*[lookAhead]byte)(buf[at:at+lookAhead:at+lookAhead]), forms[i]
		starts[i] = int32(at)
		word, ninth, value := binary.LittleEndian.Uint64(ahead[:]), &ahead[8], at
		if form.layout >= optional {
			if byte(word) != form.valueTag {
				if byte(word) != form.valueTag^2 {
					return i, at
				}
				at++
				continue
			}
			word, ninth, value = binary.LittleEndian.Uint64(ahead[1:]), &ahead[9], at+1
			form.layout -= optional
		}
		if form.layout == textLayout {
			switch {
			case word&0x81 == 0: // a length of one byte, and not negative
				at = value + 1 + int(byte(word)>>1)
			case word&0x8081 == 0x80:
				at = value + 2 + int(word&0x7f>>1|word&0x7f00>>2)
			default:
				return i, at
			}
			continue
		}
		switch stops := ^word & continuationBits; {
		case form.layout == longLayout && stops != 0, form.layout == intLayout && uint32(stops) != 0:
			at = value + 1 + bits.TrailingZeros64(stops)>>3
		case form.layout == longLayout && *ninth < 0x80:
			at = value + 9
		case form.layout == booleanLayout && byte(word) <= 1:
			at = value + 1
		case form.layout == doubleLayout:
			at = value + 8
		case form.layout == floatLayout:
			at = value + 4
		default:
			return i, at
		}
	}
	return i, at
}
