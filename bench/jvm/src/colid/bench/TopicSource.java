package colid.bench;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.apache.kafka.connect.storage.Converter;

/** Reads a topic as MirrorMaker's connector does, but decodes its values, so that transforms can see their fields. */
public final class TopicSource extends SourceConnector {
  private Map<String, String> settings;

  @Override
  public void start(Map<String, String> settings) {
    this.settings = settings;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int tasks) {
    return IntStream.range(0, tasks).mapToObj(task -> {
      Map<String, String> config = new HashMap<>(settings);
      config.put("job.task", Integer.toString(task));
      return config;
    }).toList();
  }

  @Override
  public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) {
    return ExactlyOnceSupport.SUPPORTED;
  }

  @Override
  public Class<Task> taskClass() {
    return Task.class;
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public String version() {
    return "0";
  }

  @Override
  public void stop() {}

  /** Reads its share of the partitions, from the offsets that Connect has stored. */
  public static final class Task extends SourceTask {
    private Converter values;
    private final Map<Integer, Map<String, Integer>> partitions = new HashMap<>();
    private KafkaConsumer<byte[], byte[]> consumer;
    private String output;

    @Override
    public void start(Map<String, String> settings) {
      values = settings.get("job.converter").equals(JsonConverter.class.getName()) ? new JsonConverter() : new AvroConverter();
      values.configure(Map.of("registry", settings.get("job.registry")), false);
      output = settings.get("job.to");
      Map<String, Object> config = Map.of(
          "bootstrap.servers", settings.get("job.brokers"),
          "isolation.level", "read_committed",
          "max.poll.records", 1000);
      consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
      int tasks = Integer.parseInt(settings.get("tasks.max"));
      int task = Integer.parseInt(settings.get("job.task"));
      consumer.assign(consumer.partitionsFor(settings.get("job.from")).stream()
          .filter(info -> info.partition() % tasks == task)
          .map(info -> new TopicPartition(info.topic(), info.partition()))
          .toList());
      for (TopicPartition assigned : consumer.assignment()) {
        Map<String, Integer> partition = Map.of("partition", assigned.partition());
        partitions.put(assigned.partition(), partition);
        Map<String, Object> stored = context.offsetStorageReader().offset(partition);
        consumer.seek(assigned, stored == null ? 0 : (Long) stored.get("next"));
      }
    }

    @Override
    public List<SourceRecord> poll() {
      List<SourceRecord> records = new ArrayList<>();
      for (ConsumerRecord<byte[], byte[]> in : consumer.poll(Duration.ofMillis(100))) {
        SchemaAndValue value = values.toConnectData(in.topic(), in.value());
        records.add(new SourceRecord(partitions.get(in.partition()), Map.of("next", in.offset() + 1), output,
            in.partition(), Schema.BYTES_SCHEMA, in.key(), value.schema(), value.value(), in.timestamp()));
      }
      return records;
    }

    @Override
    public void stop() {
      consumer.close();
    }

    @Override
    public String version() {
      return "0";
    }
  }
}
