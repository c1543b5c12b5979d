package main

import (
	"bytes"
	"encoding/json"
	"math/big"
	"strconv"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/connectjson"
)

// jsonFormat ends the defaults of colid.yaml for a source in JSON.
const jsonFormat = "  format: json\n"

// jsonWriter returns what turns a source's Avro into Kafka Connect's JSON. Connect's own converter reads the result
// in the same section, and the check reads it with encoding/json.
func jsonWriter(avroSchema string) (*connectjson.Writer, error) {
	schema, err := avroid.Parse(avroSchema)
	if err != nil {
		return nil, err
	}
	return connectjson.NewWriter(schema.String())
}

// jsonNumberOf is numberOf for a key in JSON.
func jsonNumberOf(key []byte) int {
	_, rest, _ := bytes.Cut(key, []byte(`"payload":{"id":`))
	id, err := strconv.Atoi(string(bytes.TrimSuffix(rest, []byte("}}"))))
	if err != nil || id < firstID {
		return -1
	}
	return id - firstID
}

// addJSON adds the values of a record's payload.
func (v values) addJSON(prefix string, data []byte) error {
	var record struct{ Payload map[string]any }
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&record)
	v.addMembers(prefix, record.Payload)
	return err
}

func (v values) addMembers(prefix string, members map[string]any) {
	for name, member := range members {
		switch member := member.(type) {
		case map[string]any:
			v.addMembers(prefix+name+".", member)
		case json.Number: // Java and Go spell the same double differently
			exact, _ := new(big.Rat).SetString(member.String())
			v[prefix+name] = "number " + exact.RatString()
		case string:
			v[prefix+name] = "string " + member
		case bool:
			v[prefix+name] = strconv.FormatBool(member)
		}
	}
}
