import com.yahoo.bullet.bql.BQLResult;
import com.yahoo.bullet.bql.BulletQueryBuilder;
import com.yahoo.bullet.common.BulletConfig;
import com.yahoo.bullet.dsl.BulletDSLException;
import com.yahoo.bullet.dsl.converter.JSONBulletRecordConverter;
import com.yahoo.bullet.pubsub.Metadata;
import com.yahoo.bullet.querying.Querier;
import com.yahoo.bullet.querying.QueryManager;
import com.yahoo.bullet.querying.RunningQuery;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Runs queries on Bullet's own library, on one thread: {@code Peer SCHEMA QUERIES RECORDS WARM_UP_SECONDS}.
 *
 * <p>Prints the seconds that one pass over the records took, and then a clip for each line of QUERIES. Parsing the
 * queries and writing the clips are not timed.
 */
final class Peer {
    private final BulletConfig config = new BulletConfig();
    private final JSONBulletRecordConverter converter;
    private final List<String> queries;

    private record Pass(double seconds, List<Querier> queriers) {}

    public static void main(String[] arguments) throws IOException, BulletDSLException {
        Peer peer = new Peer(arguments[0], Files.readAllLines(Path.of(arguments[1])));
        Path records = Path.of(arguments[2]);
        for (double left = Double.parseDouble(arguments[3]); left > 0; ) {
            left -= peer.pass(records).seconds();
        }
        Pass pass = peer.pass(records);
        System.out.println(pass.seconds());
        pass.queriers().forEach(querier -> System.out.println(querier.finish().asJSON()));
    }

    private Peer(String schema, List<String> queries) throws BulletDSLException {
        config.set("bullet.record.provider.class.name", "com.yahoo.bullet.record.simple.TypedSimpleBulletRecordProvider");
        config.set("bullet.dsl.converter.schema.file", schema);
        // With one query the partitioner would cost more than it saves.
        config.set("bullet.query.partitioner.enable", queries.size() > 1);
        config.set("bullet.query.partitioner.equality.fields", List.of("user_id", "url"));
        config.validate();
        this.converter = new JSONBulletRecordConverter(config);
        this.queries = queries;
    }

    private Pass pass(Path records) throws IOException, BulletDSLException {
        BulletQueryBuilder builder = new BulletQueryBuilder(config);
        QueryManager manager = new QueryManager(config);
        List<Querier> queriers = new ArrayList<>();
        for (String text : queries) {
            BQLResult parsed = builder.buildQuery(text);
            if (parsed.hasErrors()) {
                throw new IllegalArgumentException(text + ": " + parsed.getErrors());
            }
            String id = "q" + queriers.size();
            Querier querier = new Querier(new RunningQuery(id, parsed.getQuery(), new Metadata(null, text)), config);
            manager.addQuery(id, querier);
            queriers.add(querier);
        }

        long start = System.nanoTime();
        try (BufferedReader lines = Files.newBufferedReader(records)) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                manager.categorize(converter.convert(line));
            }
        }
        return new Pass((System.nanoTime() - start) / 1e9, queriers);
    }
}
