package bench.storm;

import bench.Peer;
import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.LocalCluster;
import org.apache.storm.ProcessSimulator;
import org.apache.storm.shade.org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServer;
import org.apache.storm.testing.TmpPath;

/** Runs topologies in a local cluster with one worker, so that no tuple is serialized. */
public final class Storm implements Peer.Engine {
    /** Each last task gives a permit when its results are in. */
    static final Semaphore FINISHED = new Semaphore(0);

    private static final int RUN_LIMIT_SECONDS = 300;

    private final TmpPath folder = new TmpPath();
    private final ServerCnxnFactory zooKeeper;
    private final LocalCluster cluster;
    private int runs;

    public Storm() throws Exception {
        // The local cluster's own ZooKeeper would listen on every interface.
        var loopback = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        File data = folder.getFile();
        zooKeeper = ServerCnxnFactory.createFactory(loopback, 0);
        zooKeeper.startup(new ZooKeeperServer(data, data, 2000));
        cluster = new LocalCluster.Builder()
            .withSupervisors(1)
            .withDaemonConf(Config.STORM_ZOOKEEPER_SERVERS, List.of(loopback.getAddress().getHostAddress()))
            .withDaemonConf(Config.STORM_ZOOKEEPER_PORT, zooKeeper.getLocalPort())
            .withDaemonConf(Config.STORM_LOCAL_HOSTNAME, "localhost")
            .withDaemonConf(DaemonConfig.SUPERVISOR_MONITOR_FREQUENCY_SECS, 1)
            .withDaemonConf(Config.SUPERVISOR_WORKER_SHUTDOWN_SLEEP_SECS, 1)
            .build();
    }

    @Override
    public void run(Peer.Job job, Peer.Semantics semantics, Path input, Path scratch) throws Exception {
        String name = "run" + ++runs;
        Workload workload = Workload.of(job, input);
        cluster.submitTopology(name, settings(semantics), semantics == Peer.Semantics.EXACTLY_ONCE
            ? Trident.topology(name, workload)
            : Core.topology(workload, semantics == Peer.Semantics.AT_LEAST_ONCE));
        if (!FINISHED.tryAcquire(Peer.WORKERS, RUN_LIMIT_SECONDS, TimeUnit.SECONDS)) {
            throw new TimeoutException("the topology has not finished");
        }
        Trident.report();
        cluster.killTopologyWithOpts(name, LocalCluster.KILL_NOW);
        while (!ProcessSimulator.getAllProcessHandles().isEmpty()) {
            Thread.sleep(50);
        }
        Trident.forget();
    }

    /** Storm's page "Performance Tuning" advises these for throughput. */
    private static Config settings(Peer.Semantics semantics) {
        Config settings = new Config();
        settings.setNumWorkers(1);
        settings.setNumAckers(semantics == Peer.Semantics.AT_MOST_ONCE ? 0 : 1);
        settings.setNumEventLoggers(0);
        settings.setStatsSampleRate(0.001);
        settings.setMessageTimeoutSecs(RUN_LIMIT_SECONDS);
        settings.setMaxSpoutPending(semantics == Peer.Semantics.EXACTLY_ONCE ? 3 : 10_000);
        if (semantics != Peer.Semantics.AT_MOST_ONCE) {
            // Room for all that is pending: after backpressure, the last tuples may never be flushed.
            settings.put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, 1 << 18);
        }
        settings.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, 1000);
        settings.put(Config.TOPOLOGY_BATCH_FLUSH_INTERVAL_MILLIS, 10);
        settings.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
        settings.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, 1);
        // There are more threads than cores, so one that waits should sleep and not spin.
        settings.put(Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);
        settings.put(Config.TOPOLOGY_BACKPRESSURE_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);
        return settings;
    }

    @Override
    public void close() throws Exception {
        cluster.close();
        zooKeeper.shutdown();
        folder.close();
    }
}
