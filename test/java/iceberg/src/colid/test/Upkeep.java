package colid.test;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.UUID;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.util.DataFileSet;
import org.apache.iceberg.util.DeleteFileSet;

/** Does to a table what the maintenance procedures of an engine such as Spark do, through the same calls. */
final class Upkeep {
  private Upkeep() {}

  /** The files that a scan of the current snapshot reads. */
  record Files(DataFileSet data, DeleteFileSet deletes) {
    static Files of(Table table) throws IOException {
      var files = new Files(DataFileSet.create(), DeleteFileSet.create());
      try (CloseableIterable<FileScanTask> tasks = table.newScan().planFiles()) {
        for (FileScanTask task : tasks) {
          files.data.add(task.file());
          files.deletes.addAll(task.deletes());
        }
      }
      return files;
    }
  }

  /** Rewrites all rows into one file. They go in reverse, so that no row keeps its position by chance. */
  static void compact(Table table) throws IOException {
    long snapshot = table.currentSnapshot().snapshotId();
    RewriteFiles rewrite = table.newRewrite().validateFromSnapshot(snapshot);
    Files files = Files.of(table);
    files.data.forEach(rewrite::deleteFile);
    files.deletes.forEach(rewrite::deleteFile);
    var rows = new ArrayDeque<Record>();
    try (CloseableIterable<Record> records = IcebergGenerics.read(table).build()) {
      records.forEach(rows::push);
    }
    var output = table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
    DataWriter<Record> writer = Parquet.writeData(output).forTable(table).createWriterFunc(GenericParquetWriter::create).build();
    try (writer) {
      rows.forEach(writer::write);
    }
    DataFile written = writer.toDataFile();
    rewrite.addFile(written).commit();
  }

  /** Removes every snapshot but the current one, and the files that only those had. */
  static void expire(Table table) {
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
  }
}
