package iceberg

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/colid/colid/internal/sink"
)

var (
	errTooManyDigits = errors.New("it has more digits than the column's type, which Iceberg cannot widen further")
	errNoSuchField   = errors.New("it has a field that the column which it was merged into lacks; a replay to a new topic would give both the same")
)

// A conversion appends a cell as another type has it, exactly or not at all.
type conversion func(dst, cell []byte) ([]byte, error)

func (f field) isExactNumber() bool {
	return slices.Contains([]kind{kindInt, kindLong, kindDecimal, kindDigits}, f.kind)
}

// converter returns nil if a cell needs no change.
func converter(from, to field) conversion {
	switch {
	case from.kind == kindStruct && to.kind == kindStruct:
		return structConverter(from.parts, to.parts)
	case from.kind == to.kind && len(from.parts) > 0:
		return collectionConverter(from.parts, to.parts)
	case from.kind == to.kind && from.scale == to.scale && from.precision <= to.precision,
		from.kind == kindInt && to.kind == kindLong, from.kind == kindFloat && to.kind == kindDouble:
		return nil
	case from.isExactNumber() && (to.isExactNumber() || to.kind == kindDouble):
		return func(dst, cell []byte) ([]byte, error) { return appendNumber(dst, numberOf(cell, from), to) }
	}
	return func(dst, _ []byte) ([]byte, error) {
		return dst, fmt.Errorf("it is of the type %s, and the column of %s", from.icebergType(), to.icebergType())
	}
}

func (convert conversion) cell(c sink.Cell) (_ sink.Cell, err error) {
	if convert != nil && c.Kind == sink.Value {
		c.Data, err = convert(nil, c.Data)
	}
	return c, err
}

func collectionConverter(from, to []field) conversion {
	parts := make([]conversion, len(from))
	for i := range parts {
		parts[i] = converter(from[i], to[i])
	}
	return func(dst, data []byte) ([]byte, error) {
		for i, cell := range sink.Row(data).Cells(nil) {
			cell, err := parts[i%len(parts)].cell(cell)
			if err != nil {
				return dst, err
			}
			dst = sink.Row(dst).Add(cell)
		}
		return dst, nil
	}
}

// structConverter moves each field's value to the field that it has been merged into, if any. Between two structs, fields go by name.
func structConverter(from, to []field) conversion {
	return func(dst, data []byte) ([]byte, error) {
		cells := make([]sink.Cell, len(to))
		for i, cell := range sink.Row(data).Cells(nil) {
			if cell.Kind != sink.Value {
				continue
			}
			place := placeOf(to, cmp.Or(from[i].mergedInto, from[i].id))
			if place < 0 {
				place = slices.IndexFunc(to, func(f field) bool { return f.name == from[i].name })
			}
			if place < 0 {
				return dst, errNoSuchField
			}
			cell, err := converter(from[i], to[place]).cell(cell)
			if err != nil {
				return dst, err
			}
			cells[place] = cell
		}
		return appendStruct(dst, cells), nil
	}
}

func powerOfTen(exponent int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(exponent, -exponent))), nil))
	if exponent < 0 {
		return power.Inv(power)
	}
	return power
}

// numberOf returns nil for digits that are no number.
func numberOf(cell []byte, f field) *big.Rat {
	switch f.kind {
	case kindDigits:
		number, _ := new(big.Rat).SetString(string(cell))
		return number
	case kindDecimal:
		number := new(big.Rat).SetInt(decimalOf(cell).BigInt())
		return number.Quo(number, powerOfTen(f.scale))
	}
	return new(big.Rat).SetInt64(intOf(cell))
}

func appendNumber(dst []byte, number *big.Rat, to field) ([]byte, error) {
	if number == nil {
		return dst, errors.New("it is not a number")
	}
	nearest, isExact := number.Float64()
	unscaled := new(big.Rat).Mul(number, powerOfTen(to.scale))
	switch whole := unscaled.Num(); {
	case to.kind == kindDouble && isExact:
		return appendFloat(dst, nearest), nil
	case !unscaled.IsInt():
	case to.kind == kindDigits:
		return append(dst, number.FloatString(max(to.scale, 0))...), nil
	case to.kind == kindDecimal && whole.CmpAbs(powerOfTen(to.precision).Num()) < 0:
		return appendDecimal(dst, decimal128.FromBigInt(whole)), nil
	case to.kind == kindLong && whole.IsInt64(), to.kind == kindInt && whole.BitLen() < 32:
		return appendInt(dst, whole.Int64()), nil
	}
	return dst, errTooManyDigits
}
