package colid.test;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.util.SnapshotUtil;

/** Reads a table with Iceberg's generic reader, which applies the delete files. */
final class Rows {
  private Rows() {}

  /** Reads the current rows, or else a snapshot's under the schema that it had. */
  static void read(Table table, long snapshot, ObjectNode answer) throws IOException {
    Schema schema = snapshot == 0 ? table.schema() : SnapshotUtil.schemaFor(table, snapshot);
    ArrayNode columns = answer.putArray("columns");
    schema.columns().forEach(column -> columns.add(column.name()));
    var scan = IcebergGenerics.read(table);
    if (snapshot != 0) {
      scan.useSnapshot(snapshot);
    }
    ArrayNode rows = answer.putArray("rows");
    try (CloseableIterable<Record> records = scan.build()) {
      for (Record record : records) {
        ArrayNode row = rows.addArray();
        schema.columns().forEach(column -> row.add(cell(record.getField(column.name()))));
      }
    }
  }

  private static JsonNode cell(Object value) {
    if (value == null) {
      return Engine.JSON.nullNode();
    } else if (value instanceof Float || value instanceof Double) {
      return scalar(value instanceof Float ? "float" : "double", ((Number) value).doubleValue());
    } else if (value instanceof BigDecimal decimal) {
      return scalar("text", decimal.toPlainString());
    } else if (value instanceof ByteBuffer bytes) {
      return scalar("text", "\\x" + HexFormat.of().formatHex(ByteBuffers.toByteArray(bytes)));
    } else if (value instanceof LocalDate date) {
      return scalar("date", date.toEpochDay());
    } else if (value instanceof LocalTime time) {
      return scalar("time", time.toNanoOfDay() / 1000);
    } else if (value instanceof LocalDateTime timestamp) {
      return scalar("timestamp", micros(timestamp.toInstant(ZoneOffset.UTC)));
    } else if (value instanceof OffsetDateTime timestamp) {
      return scalar("timestamptz", micros(timestamp.toInstant()));
    } else if (value instanceof List<?> list) {
      return nested("list", list);
    } else if (value instanceof Map<?, ?> map) {
      return nested("list", map.entrySet().stream().toList());
    } else if (value instanceof Map.Entry<?, ?> entry) {
      return nested("struct", Arrays.asList(entry.getKey(), entry.getValue()));
    } else if (value instanceof Record record) {
      return nested("struct", record.struct().fields().stream().map(field -> record.getField(field.name())).toList());
    }
    return scalar("text", value);
  }

  // Near the least long the product overflows, and the sum wraps back.
  private static long micros(Instant instant) {
    return instant.getEpochSecond() * 1_000_000 + instant.getNano() / 1000;
  }

  private static JsonNode scalar(String kind, Object value) {
    return Engine.JSON.createObjectNode().put("kind", kind).put("text", value.toString());
  }

  private static JsonNode nested(String kind, List<?> values) {
    ObjectNode cell = Engine.JSON.createObjectNode().put("kind", kind);
    ArrayNode items = cell.putArray("items");
    values.forEach(value -> items.add(cell(value)));
    return cell;
  }
}
