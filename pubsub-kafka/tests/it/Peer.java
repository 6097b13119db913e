import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;

/** Kafka's own client, as the other side of a test. The arguments are the brokers, a task and a topic. */
public class Peer {
    static String brokers;

    public static void main(String[] arguments) throws Exception {
        brokers = arguments[0];
        String topic = arguments[2];
        switch (arguments[1]) {
            case "write" -> write(topic);
            case "read" -> read(topic, Integer.parseInt(arguments[3]));
            case "let-guest-read" -> letGuestRead(topic);
            default -> throw new IllegalArgumentException(arguments[1]);
        }
    }

    static Map<String, Object> settings(String... pairs) {
        var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", brokers));
        for (int i = 0; i < pairs.length; i += 2) settings.put(pairs[i], pairs[i + 1]);
        return settings;
    }

    static KafkaProducer<String, String> producer(String... pairs) {
        return new KafkaProducer<>(settings(pairs), new StringSerializer(), new StringSerializer());
    }

    /** Writes batches with each codec, a tombstone, and a transaction that commits between two that abort. */
    static void write(String topic) {
        for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
            try (var producer = producer("compression.type", codec, "linger.ms", "1000")) {
                for (int i = 0; i < 40; i++) {
                    var record = new ProducerRecord<>(topic, codec + "-" + i, codec.repeat(50));
                    record.headers().add("from", "Java ☕".getBytes(UTF_8));
                    producer.send(record);
                }
            }
        }
        try (var producer = producer("transactional.id", topic)) {
            producer.initTransactions();
            for (String key : List.of("aborted-first", "tombstone", "aborted-last")) {
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(topic, key, null));
                producer.flush();
                if (key.startsWith("aborted")) producer.abortTransaction();
                else producer.commitTransaction();
            }
        }
    }

    /** Goes on where the group named after the topic stopped, and prints each message. */
    static void read(String topic, int count) {
        var settings = settings("group.id", topic, "auto.offset.reset", "none");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (count > 0) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    var line = new StringJoiner(" ").add(record.key()).add(record.value());
                    record.headers().forEach(header -> line.add(header.key() + "=" + new String(header.value(), UTF_8)));
                    System.out.println(line);
                    count--;
                }
            }
        }
    }

    static void letGuestRead(String topic) throws Exception {
        var binding = new AclBinding(
                new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
                new AccessControlEntry("User:guest", "*", AclOperation.READ, AclPermissionType.ALLOW));
        try (var admin = Admin.create(settings())) {
            admin.createAcls(List.of(binding)).all().get();
            while (admin.describeAcls(binding.toFilter()).values().get().isEmpty()) Thread.sleep(20);
        }
    }
}
