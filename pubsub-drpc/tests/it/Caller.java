import org.apache.storm.generated.DRPCExecutionException;
import org.apache.storm.utils.DRPCClient;
import org.apache.storm.utils.Utils;

/** Calls a function with Storm's own client, and prints how it went. The arguments: a port, the function, a text. */
public final class Caller {
    private Caller() {}

    public static void main(String[] arguments) throws Exception {
        try (var client = new DRPCClient(Utils.readDefaultConfig(), "127.0.0.1", Integer.parseInt(arguments[0]))) {
            System.out.println(client.execute(arguments[1], arguments[2]));
        } catch (DRPCExecutionException failure) {
            System.out.println(failure.get_type() + ": " + failure.get_msg());
        }
    }
}
