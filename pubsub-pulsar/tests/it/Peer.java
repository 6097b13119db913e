import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.KeyPairGenerator;
import java.util.Base64;
import java.util.HexFormat;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.api.transaction.Transaction;

/** Pulsar's own client, for other_clients.rs: {@code URL transactions PREFIX}, or {@code URL exchange PREFIX COUNT}. */
public class Peer {
    static PulsarClient client;
    static String prefix;

    public static void main(String[] arguments) throws Exception {
        boolean transactions = arguments[1].equals("transactions");
        prefix = arguments[2];
        client = PulsarClient.builder().serviceUrl(arguments[0]).dnsLookupBind("127.0.0.1", 0)
                .operationTimeout(90, TimeUnit.SECONDS).enableTransaction(transactions).build();
        try {
            if (transactions) {
                writeTransactions();
            } else {
                exchange(Integer.parseInt(arguments[3]));
            }
        } finally {
            client.close();
        }
    }

    static void exchange(int countOfOurs) throws Exception {
        printOurs(countOfOurs);
        for (CompressionType codec : CompressionType.values()) {
            writeVariety(producer("single-" + codec).compressionType(codec).enableBatching(false));
            writeVariety(producer("batched-" + codec).compressionType(codec));
        }
        writeKeys();
        writeChunks();
        writeEncrypted();
    }

    static ProducerBuilder<byte[]> producer(String topic) {
        return client.newProducer().topic(prefix + topic).sendTimeout(0, TimeUnit.SECONDS)
                .compressionMinMsgBodySize(0).batchingMaxPublishDelay(1, TimeUnit.HOURS);
    }

    static String hex(byte[] bytes) {
        return bytes == null ? "null" : HexFormat.of().formatHex(bytes);
    }

    static void printOurs(int count) throws Exception {
        Reader<byte[]> reader = client.newReader().topic(prefix + "topic").startMessageId(MessageId.earliest).create();
        for (int n = 0; n < count; n++) {
            Message<byte[]> message = reader.readNext(90, TimeUnit.SECONDS);
            System.out.println("read " + hex(message.hasKey() ? message.getKeyBytes() : null) + " "
                    + hex(message.getValue()) + " " + new TreeMap<>(message.getProperties()));
        }
    }

    static void writeVariety(ProducerBuilder<byte[]> builder) throws Exception {
        try (Producer<byte[]> producer = builder.create()) {
            producer.newMessage().key("k\u00e9y").property("name", "value")
                    .value("text ".repeat(2000).getBytes(UTF_8)).sendAsync();
            producer.newMessage().key("gone").value(null).sendAsync();
            producer.newMessage().keyBytes(new byte[] {(byte) 0xff, 0}).value(new byte[0]).sendAsync();
            producer.flush();
        }
    }

    static void writeKeys() throws Exception {
        try (Producer<byte[]> producer = producer("keys").create()) {
            for (int n = 0; n < 100; n++) {
                producer.newMessage().key("\u00fcser-\ud83d\ude00-" + n).value(new byte[0]).sendAsync();
                producer.newMessage().keyBytes(new byte[] {(byte) 0xff, (byte) n}).value(new byte[0]).sendAsync();
            }
            producer.newMessage().key("").value(new byte[0]).sendAsync();
            producer.flush();
        }
    }

    static void writeChunks() throws Exception {
        try (Producer<byte[]> producer = producer("chunks").enableBatching(false).enableChunking(true)
                .chunkMaxMessageSize(1000).compressionType(CompressionType.LZ4).create()) {
            StringBuilder text = new StringBuilder();
            for (int n = 0; n < 3000; n++) {
                text.append(n);
            }
            producer.send(text.toString().getBytes(UTF_8));
            producer.send("small".getBytes(UTF_8));
        }
    }

    static void writeEncrypted() throws Exception {
        Base64.Encoder base64 = Base64.getEncoder();
        byte[] key = KeyPairGenerator.getInstance("RSA").generateKeyPair().getPublic().getEncoded();
        String pem = "-----BEGIN PUBLIC KEY-----\n" + base64.encodeToString(key) + "\n-----END PUBLIC KEY-----\n";
        try (Producer<byte[]> producer = producer("encrypted").enableBatching(false).addEncryptionKey("key")
                .defaultCryptoKeyReader("data:application/x-pem-file;base64," + base64.encodeToString(pem.getBytes(UTF_8)))
                .create()) {
            producer.send("secret".getBytes(UTF_8));
        }
    }

    static void writeTransactions() throws Exception {
        try (Producer<byte[]> mixed = producer("transactions").enableBatching(false).create();
                Producer<byte[]> abortedOnly = producer("aborted").enableBatching(false).create()) {
            for (String text : new String[] {"aborted", "committed", "aborted"}) {
                Transaction transaction = client.newTransaction().withTransactionTimeout(5, TimeUnit.MINUTES).build().get();
                mixed.newMessage(transaction).value(text.getBytes(UTF_8)).send();
                if (text.equals("committed")) {
                    transaction.commit().get();
                } else {
                    abortedOnly.newMessage(transaction).value(text.getBytes(UTF_8)).send();
                    transaction.abort().get();
                }
            }
        }
    }
}
