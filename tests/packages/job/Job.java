import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import tenure.Accuracy;
import tenure.Context;
import tenure.FileIter;
import tenure.IO;
import tenure.LeakError;
import tenure.Memory;
import tenure.NDArray;
import tenure.Random;
import tenure.ResourceScope;
import tenure.Shape;
import tenure.Symbol;
import tenure.Xavier;
import tenure.infer.Predictor;
import tenure.javaapi.Symbols;
import tenure.module.FitParams;
import tenure.module.Module;
import tenure.optimizer.Adam;

/** A user's whole job, with a Module: train on a CSV file, stop, resume, serve, and find a leak. Usage: Job FOLDER */
public final class Job {
    private static final int EPOCHS = 8;

    private final Path folder;
    private final List<float[]> points = new ArrayList<>();

    private Job(Path folder) throws IOException {
        this.folder = Files.createDirectories(folder);
        var random = new java.util.Random(1);
        var table = new StringBuilder("x,y\n");
        var classes = new StringBuilder("class\n");
        while (points.size() < 400) {
            float[] point = {random.nextFloat() * 2 - 1, random.nextFloat() * 2 - 1};
            points.add(point);
            table.append(point[0] + "," + point[1] + "\n");
            classes.append(point[0] * point[1] > 0 ? "1\n" : "0\n");
        }
        Files.writeString(folder.resolve("points.csv"), table);
        Files.writeString(folder.resolve("classes.csv"), classes);
    }

    private static void check(boolean condition, String failure) {
        if (!condition) {
            throw new AssertionError(failure);
        }
    }

    private String path(String name) {
        return folder.resolve(name).toString();
    }

    private FileIter batches(int seed) {
        return IO.CSVIter(Map.of(
                "data_csv",
                path("points.csv"),
                "label_csv",
                path("classes.csv"),
                "data_shape",
                "(2)",
                "batch_size",
                "20",
                "shuffle",
                "true",
                "seed",
                String.valueOf(seed)));
    }

    private static Symbol network() {
        Symbol hidden = Symbols.FullyConnected("hidden", Map.of("data", Symbol.Variable("data"), "num_hidden", 32));
        Symbol bent = Symbols.relu("bent", Map.of("data", hidden));
        Symbol scores = Symbols.FullyConnected("scores", Map.of("data", bent, "num_hidden", 2));
        return Symbols.SoftmaxOutput("softmax", Map.of("data", scores));
    }

    /** Goes on from the checkpoint `name`, unless `from` is 0, and saves the next. Returns the scores' weights. */
    private float[] train(String name, int from, int until) {
        try (var scope = new ResourceScope()) {
            Module module =
                    from == 0 ? new Module.Builder(network()).build() : Module.loadCheckpoint(path(name), from, true);
            var options = new FitParams().setOptimizer(new Adam(0.02f)).setInitializer(new Xavier());
            for (int epoch = from; epoch < until; epoch++) {
                Random.seed(epoch);
                try (var batches = batches(epoch)) {
                    module.fit(batches, epoch + 1, options.setBeginEpoch(epoch));
                }
            }
            module.saveCheckpoint(path(name), until, true);
            return module.argParamMap().get("scores_weight").toArray();
        }
    }

    private void checkResuming() {
        float[] whole = train("whole", 0, EPOCHS);
        check(!Arrays.equals(train("resumed", 0, EPOCHS / 2), whole), "the later epochs changed nothing");
        check(Arrays.equals(train("resumed", EPOCHS / 2, EPOCHS), whole), "the resumed run differs");
        try (var scope = new ResourceScope()) {
            Module module = Module.loadCheckpoint(path("resumed"), EPOCHS, false);
            module.bind(batches(0), false);
            float accuracy = module.score(batches(0), new Accuracy()).value();
            check(accuracy > 0.9, "the accuracy is only " + accuracy);
        }
    }

    private static float[] answer(Predictor predictor, float[] point) {
        try (var scope = new ResourceScope()) {
            return predictor.run(NDArray.array(point, Shape.of(1, 2)))[0].toArray();
        }
    }

    /** The threads must agree with an Executor on the same checkpoint. */
    private void checkServing(Predictor predictor) throws InterruptedException, ExecutionException {
        var pool = Executors.newFixedThreadPool(4);
        try (var scope = new ResourceScope()) {
            var executor = network().simpleBind(Context.cpu(), "null", Map.of("data", Shape.of(1, 2)));
            Module.loadCheckpoint(path("resumed"), EPOCHS, false)
                    .argParamMap()
                    .forEach((name, values) -> executor.argMap().get(name).set(values));
            List<Callable<float[]>> requests = new ArrayList<>();
            points.forEach(point -> requests.add(() -> answer(predictor, point)));
            var answers = pool.invokeAll(requests);
            for (int i = 0; i < points.size(); i++) {
                executor.forward(false, Map.of("data", NDArray.array(points.get(i), Shape.of(1, 2))));
                float expected = executor.outputs()[0].toArray()[0];
                check(Math.abs(answers.get(i).get()[0] - expected) < 1e-5, "point " + i + " has another answer");
            }
        } finally {
            pool.shutdown();
        }
    }

    private static void checkFindingALeak(Predictor predictor) {
        try (var scope = new ResourceScope()) {
            NDArray input = NDArray.ones(Shape.of(1, 2));
            int line = new Throwable().getStackTrace()[0].getLineNumber() + 1;
            Runnable forgetsItsScope = () -> predictor.run(input);
            String report = "no leak";
            try {
                Memory.checkForLeaks(forgetsItsScope);
            } catch (LeakError leak) {
                report = leak.getMessage();
            }
            check(report.contains("Job.java:" + line), report);
            Memory.checkForLeaks(() -> answer(predictor, new float[2]));
        }
    }

    public static void main(String[] args) throws IOException, InterruptedException, ExecutionException {
        check(args.length == 1, "usage: Job FOLDER");
        Job job = new Job(Path.of(args[0]));
        job.checkResuming();
        try (Predictor predictor = Predictor.load(job.path("resumed"), EPOCHS)) {
            job.checkServing(predictor);
            checkFindingALeak(predictor);
        }
        NDArray.waitall();
        check(Memory.stats().liveHandles() == 0 && Memory.stats().liveBytes() == 0, "left: " + Memory.stats());
        System.out.println("job done");
    }
}
