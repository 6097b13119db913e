import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.storm.daemon.drpc.DRPC;
import org.apache.storm.daemon.drpc.DRPCThrift;
import org.apache.storm.generated.DistributedRPC;
import org.apache.storm.generated.DistributedRPCInvocations;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.security.auth.ThriftConnectionType;
import org.apache.storm.thrift.TException;
import org.apache.storm.thrift.TProcessor;
import org.apache.storm.thrift.protocol.TBinaryProtocol;
import org.apache.storm.thrift.server.THsHaServer;
import org.apache.storm.thrift.transport.TNonblockingServerSocket;
import org.apache.storm.utils.Utils;

/**
 * Storm's DRPC server, with Storm's default settings. The arguments: its first port, and its timeout in seconds.
 *
 * <p>Storm's launcher listens on every interface, and has no setting for that. So this gives Storm's handlers to the
 * same kind of Thrift server, with the same limits, on loopback.
 */
public final class LoopbackDrpc {
    private static final Map<String, Object> SETTINGS = Utils.readDefaultConfig();

    private LoopbackDrpc() {}

    public static void main(String[] arguments) throws TException {
        int port = Integer.parseInt(arguments[0]);
        SETTINGS.put("drpc.request.timeout.secs", Integer.parseInt(arguments[1]));
        var handler = new DRPCThrift(new DRPC(new StormMetricsRegistry(), SETTINGS));
        serve(port, ThriftConnectionType.DRPC, new DistributedRPC.Processor<>(handler));
        serve(port + 1, ThriftConnectionType.DRPC_INVOCATIONS, new DistributedRPCInvocations.Processor<>(handler));
    }

    private static void serve(int port, ThriftConnectionType side, TProcessor calls) throws TException {
        int threads = side.getNumThreads(SETTINGS);
        int bytes = side.getMaxBufferSize(SETTINGS);
        Integer places = side.getQueueSize(SETTINGS);
        BlockingQueue<Runnable> queue = places == null ? new LinkedBlockingQueue<>() : new ArrayBlockingQueue<>(places);
        var server = new THsHaServer.Args(new TNonblockingServerSocket(new InetSocketAddress("127.0.0.1", port)));
        server.maxReadBufferBytes = bytes;
        server.processor(calls).protocolFactory(new TBinaryProtocol.Factory(false, true, bytes, -1));
        server.executorService(new ThreadPoolExecutor(threads, threads, 1, TimeUnit.MINUTES, queue));
        new Thread(new THsHaServer(server)::serve).start();
    }
}
