package main

import (
	"fmt"
	"slices"
	"strings"
)

// These are the schemas of Debezium's PostgreSQL connector, with %[1]s for the topic and %[2]s for the row's fields.
const (
	keyTemplate = `{"type":"record","name":"Key","namespace":"%[1]s","fields":[{"name":"id","type":"long"}],"connect.name":"%[1]s.Key"}`

	envelopeTemplate = `{"type":"record","name":"Envelope","namespace":"%[1]s","fields":[
{"name":"before","type":["null",{"type":"record","name":"Value","fields":[%[2]s],"connect.name":"%[1]s.Value"}],"default":null},
{"name":"after","type":["null","Value"],"default":null},
{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.postgresql","fields":[
 {"name":"version","type":"string"},
 {"name":"connector","type":"string"},
 {"name":"name","type":"string"},
 {"name":"ts_ms","type":"long"},
 {"name":"snapshot","type":[{"type":"string","connect.version":1,"connect.parameters":{"allowed":"true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},"connect.default":"false","connect.name":"io.debezium.data.Enum"},"null"],"default":"false"},
 {"name":"db","type":"string"},
 {"name":"sequence","type":["null","string"],"default":null},
 {"name":"ts_us","type":["null","long"],"default":null},
 {"name":"ts_ns","type":["null","long"],"default":null},
 {"name":"schema","type":"string"},
 {"name":"table","type":"string"},
 {"name":"txId","type":["null","long"],"default":null},
 {"name":"lsn","type":["null","long"],"default":null},
 {"name":"xmin","type":["null","long"],"default":null},
 {"name":"origin","type":["null","string"],"default":null},
 {"name":"origin_lsn","type":["null","long"],"default":null}
],"connect.version":1,"connect.name":"io.debezium.connector.postgresql.Source"}},
{"name":"transaction","type":["null",{"type":"record","name":"block","namespace":"event","fields":[
 {"name":"id","type":"string"},{"name":"total_order","type":"long"},{"name":"data_collection_order","type":"long"}
],"connect.version":1,"connect.name":"event.block"}],"default":null},
{"name":"op","type":"string"},
{"name":"ts_ms","type":["null","long"],"default":null},
{"name":"ts_us","type":["null","long"],"default":null},
{"name":"ts_ns","type":["null","long"],"default":null}
],"connect.version":2,"connect.name":"%[1]s.Envelope"}`
)

func keySchema(topic string) string { return fmt.Sprintf(keyTemplate, topic) }

func envelopeSchema(topic string, row []column) string {
	fields := make([]string, len(row))
	for i, c := range row {
		if c.required {
			fields[i] = fmt.Sprintf(`{"name":%q,"type":%s}`, c.name, c.avro)
		} else {
			fields[i] = fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null}`, c.name, c.avro)
		}
	}
	return fmt.Sprintf(envelopeTemplate, topic, strings.Join(fields, ","))
}

// peerSchema is what the peers write. Unlike colid, they are told it in advance.
func peerSchema(s *source) string {
	row := columns(s.width, 0)
	row[jobColumns-1].name = "note"
	row = append(slices.Delete(row, clientColumn, clientColumn+1), column{name: routedCode, avro: `"string"`})
	return envelopeSchema(s.namespace, row)
}
