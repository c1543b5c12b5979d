package iceberg

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/colid/colid/internal/sink"
)

const signBit = 1 << 63

func valueCell(data []byte) sink.Cell { return sink.Cell{Kind: sink.Value, Data: data} }

func appendInt(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^signBit)
}

func intOf(cell []byte) int64 { return int64(binary.BigEndian.Uint64(cell) ^ signBit) }

func appendFloat(dst []byte, x float64) []byte {
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(x))
}

func floatOf(cell []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(cell)) }

func appendDecimal(dst []byte, n decimal128.Num) []byte {
	return binary.BigEndian.AppendUint64(appendInt(dst, n.HighBits()), n.LowBits())
}

func decimalOf(cell []byte) decimal128.Num {
	return decimal128.New(intOf(cell), binary.BigEndian.Uint64(cell[8:]))
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// appendStruct leaves out the nulls at the end, so that a struct keeps its bytes when it gains a field.
func appendStruct(dst []byte, cells []sink.Cell) []byte {
	for len(cells) > 0 && cells[len(cells)-1].Kind == sink.Null {
		cells = cells[:len(cells)-1]
	}
	for _, cell := range cells {
		dst = sink.Row(dst).Add(cell)
	}
	return dst
}
