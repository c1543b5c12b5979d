package avroid

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
)

var (
	problemDepth      = fmt.Sprintf("a value nests deeper than the limit of %d levels", maxValueDepth)
	problemEmptyItems = fmt.Sprintf("collections hold more than the limit of %d items of zero bytes", maxEmptyItems)
)

func (c *Cursor) fail(problem string) int {
	c.problem = problem
	return -1
}

// numberSize returns the bytes of the number that starts a word, or 9 if it runs past the word.
func numberSize(word uint64) int { return bits.TrailingZeros64(^word&continuationBits)>>3 + 1 }

// long reads a number and returns where it ends, or -1.
func (c *Cursor) long(at int) (value int64, end int) {
	if at+8 <= len(c.buf) {
		word := binary.LittleEndian.Uint64(c.buf[at:])
		if size := numberSize(word); size <= 8 { // squeeze out the continuation bits, with no loop to mispredict
			word &= 0x7f7f7f7f7f7f7f7f >> (64 - 8*size)
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			return int64(word>>1) ^ -int64(word&1), at + size
		}
	}
	value, size := binary.Varint(c.buf[at:])
	switch {
	case size == 0:
		return 0, c.fail(problemShort)
	case size < 0:
		return 0, c.fail(problemNumber)
	}
	return value, at + size
}

func (c *Cursor) advance(at int, size int64) int {
	switch {
	case at < 0:
		return at
	case size < 0:
		return c.fail("a length is negative")
	case size > int64(len(c.buf)-at):
		return c.fail(problemShort)
	}
	return at + int(size)
}

func (c *Cursor) skipText(at int) int {
	size, at := c.long(at)
	return c.advance(at, size)
}

// skip checks one value of any type and returns where it ends, or -1.
// Whatever reads a record after its scan relies on these checks.
func (c *Cursor) skip(n *node, at, depth int) int {
	if n.empty {
		return at
	}
	if depth > maxValueDepth {
		return c.fail(problemDepth)
	}
	switch n.kind {
	case kindBoolean:
		if at < len(c.buf) && c.buf[at] > 1 {
			return c.fail("a boolean is neither 0 nor 1")
		}
		return c.advance(at, 1)
	case kindFloat:
		return c.advance(at, 4)
	case kindDouble:
		return c.advance(at, 8)
	case kindFixed:
		return c.advance(at, int64(n.size))
	case kindBytes, kindString:
		return c.skipText(at)
	case kindArray, kindMap:
		return c.skipBlocks(n, at, depth)
	case kindRecord:
		for i := 0; i < len(n.fields) && at >= 0; i++ {
			at = c.skip(n.fields[i].typ, at, depth+1)
		}
		return at
	}
	value, end := c.long(at)
	switch {
	case end < 0:
	case n.kind == kindInt && (value < math.MinInt32 || value > math.MaxInt32 || end-at > 5):
		return c.fail(problemNumber)
	case n.kind == kindEnum && uint64(value) >= uint64(len(n.symbols)):
		return c.fail("an enum's symbol is out of range")
	case n.kind == kindUnion && (uint64(value) >= uint64(len(n.of)) || end-at > 1 && value < 64): // readers take such a tag as one byte
		return c.fail(problemBranch)
	case n.kind == kindUnion:
		return c.skip(n.of[value], end, depth)
	}
	return end
}

// block reads the head of an array's or a map's next block. size is -1 where the writer gave none.
func (c *Cursor) block(at int) (count, size int64, end int) {
	count, end = c.long(at)
	if count >= 0 {
		return count, -1, end
	}
	size, end = c.long(end)
	if size < 0 || count == math.MinInt64 {
		end = c.fail("a length is negative")
	}
	return -count, size, end
}

func (c *Cursor) skipBlocks(n *node, at, depth int) int {
	for {
		count, size, start := c.block(at)
		at = start
		if at < 0 || count == 0 {
			return at
		}
		if n.kind == kindArray && n.of[0].empty {
			if count > int64(maxEmptyItems-c.emptyItems) {
				return c.fail(problemEmptyItems)
			}
			c.emptyItems, count = c.emptyItems+int(count), 0
		}
		for ; count > 0 && at >= 0; count-- {
			if n.kind == kindMap {
				at = c.skipText(at)
			}
			if at >= 0 {
				at = c.skip(n.of[0], at, depth+1)
			}
		}
		if at < 0 {
			return at
		}
		if size >= 0 && size != int64(at-start) {
			return c.fail("a block's size does not match its items")
		}
	}
}
