package colid.bench;

import java.io.IOException;
import java.io.StringReader;
import java.util.Properties;
import org.apache.avro.Schema;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/** The job in Kafka Streams. Each argument is a property, as name=value. It runs until it is killed. */
public final class StreamsJob {
  private StreamsJob() {}

  public static void main(String[] arguments) throws IOException {
    Properties settings = new Properties();
    settings.load(new StringReader(String.join("\n", arguments)));
    build(settings).start();
  }

  private static KafkaStreams build(Properties settings) {
    FramedAvro avro = new FramedAvro((String) settings.remove("job.registry"));
    Schema output = avro.schema(Integer.parseInt((String) settings.remove("job.schema")));
    var values = Serdes.serdeFrom(avro, avro);
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream((String) settings.remove("job.from"), Consumed.with(Serdes.ByteArray(), values))
        .processValues(() -> new Normalise(output))
        .to((String) settings.remove("job.to"), Produced.with(Serdes.ByteArray(), values));
    return new KafkaStreams(builder.build(), settings);
  }
}
