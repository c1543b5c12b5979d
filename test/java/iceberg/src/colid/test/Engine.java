package colid.test;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.apache.iceberg.types.TypeUtil;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/** Answers each line of JSON with one line, using Iceberg's Java library. The package test/internal/lake has both forms. */
public final class Engine {
  static final ObjectMapper JSON = new ObjectMapper();
  private static final Map<JsonNode, Catalog> CATALOGS = new HashMap<>();

  public static void main(String[] arguments) throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      ObjectNode answer = JSON.createObjectNode();
      try {
        answer(JSON.readTree(line), answer);
      } catch (Exception failure) {
        var trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        answer.removeAll().put("error", trace.toString());
      }
      output.println(answer);
    }
    System.exit(0);
  }

  private static void answer(JsonNode request, ObjectNode answer) throws Exception {
    Catalog catalog = CATALOGS.computeIfAbsent(request.get("catalog"), Engine::open);
    switch (request.get("verb").asText()) {
      case "serve" -> serve(catalog, request.get("port").asInt());
      case "list" -> list(catalog, answer.putArray("tables"));
      case "read" -> Rows.read(load(catalog, request), request.path("snapshot").asLong(), answer);
      case "describe" -> describe(load(catalog, request), answer);
      case "compact" -> Upkeep.compact(load(catalog, request));
      case "expire" -> Upkeep.expire(load(catalog, request));
      default -> throw new IllegalArgumentException("unknown verb in " + request);
    }
  }

  private static Catalog open(JsonNode given) {
    Map<String, String> properties = new HashMap<>();
    given.properties().forEach(entry -> properties.put(entry.getKey(), entry.getValue().asText()));
    var hadoop = new Configuration();
    // The default keeps a checksum beside each file, which no other writer updates.
    hadoop.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    return CatalogUtil.buildIcebergCatalog(properties.remove("name"), properties, hadoop);
  }

  private static Table load(Catalog catalog, JsonNode request) {
    return catalog.loadTable(TableIdentifier.of(request.get("namespace").asText(), request.get("table").asText()));
  }

  private static void serve(Catalog catalog, int port) throws Exception {
    var handler = new ServletContextHandler(ServletContextHandler.NO_SESSIONS);
    handler.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", port));
    server.setHandler(handler);
    server.start();
  }

  private static void list(Catalog catalog, ArrayNode names) {
    for (Namespace namespace : ((SupportsNamespaces) catalog).listNamespaces()) {
      catalog.listTables(namespace).forEach(table -> names.add(table.toString()));
    }
  }

  private static void describe(Table table, ObjectNode answer) throws IOException {
    ObjectNode fields = answer.putObject("fields");
    TypeUtil.indexNameById(table.schema().asStruct())
        .forEach((id, name) -> fields.putObject(name).put("id", id).put("type", table.schema().findType(id).toString()));
    ArrayNode snapshots = answer.putArray("snapshots");
    for (Snapshot snapshot : table.snapshots()) {
      snapshots.addObject().put("id", snapshot.snapshotId()).put("operation", snapshot.operation());
    }
    Upkeep.Files files = Upkeep.Files.of(table);
    files.data().stream().map(DataFile::location).sorted().forEach(answer.putArray("dataFiles")::add);
    files.deletes().stream().map(DeleteFile::location).sorted().forEach(answer.putArray("deleteFiles")::add);
  }
}
