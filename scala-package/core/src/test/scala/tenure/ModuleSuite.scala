package tenure

import java.nio.file.Files

import scala.collection.immutable.ListMap
import scala.collection.mutable

import tenure.infer.Predictor
import tenure.io.NDArrayIter
import tenure.module.{FitParams, Module}
import tenure.optimizer.Adam

class ModuleSuite extends Checked {
  private def options = new FitParams().setOptimizer(new Adam(0.02f)).setInitializer(new Xavier)

  scoped("a fit of 100 epochs in one scope is flat, and learns") {
    val (rows, counts) = (Networks.batches(200, 32), mutable.Buffer.empty[(Long, Long)])
    val module = new Module(Networks.classifier())
    val callbacks =
      options.setEpochEndCallback((_, _, _, _) => counts += live()).setBatchEndCallback(new Callback.Speedometer(32, 2))
    module.fit(rows, Some(rows), many(100).max(20), callbacks)
    assertFlat(counts)
    assert(module.score(Networks.batches(320, 32), new Accuracy).value > 0.85)
  }

  bare("batches of changing sizes, a short last batch and an abandoned iterator leave nothing") {
    val module = ResourceScope.using() {
      val made = new Module(Networks.classifier())
      made.fit(Networks.batches(16, 8), fitParams = options)
      made
    }
    assertFlat(for (_ <- 1 to 20) yield {
      for (size <- Seq(300, 2, 40)) ResourceScope.using() {
        val (x, y) = Networks.samples(size)
        module.forwardBackward(new DataBatch(x, y))
        module.update()
        val rows = new NDArrayIter(Array(x), dataBatchSize = size / 2 + 1)
        assertClose(module.predict(rows).head.toArray, module.predict(new DataBatch(x, null)).head.toArray)
        rows.reset()
        rows.next(): Unit
      }
      live()
    })
    module.close()
  }

  scoped("training resumes from a checkpoint bit for bit, and a predictor reads it") {
    inFolder { folder =>
      val (rows, prefix) = (Networks.batches(64, 16), s"$folder/net")
      val module = new Module(Networks.classifier())
      module.fit(rows, None, 2, options)
      module.saveCheckpoint(prefix, 2, saveOptStates = true)
      val expected = module.predict(rows, 1).head
      val predictor = new Predictor(prefix, Vector(DataDesc("data", Shape(1, 6))), epoch = Some(2))
      rows.reset()
      assertClose(predictor.predict(Vector(rows.next().data(0).toArray)).head, expected.toArray)
      assertEquals(predictor.outputShapes, Vector("softmax_output" -> Shape(1, 3)))
      assertEquals(Predictor.load(prefix, 2, "hidden").run(normal(5, 6)).map(_.shape).toSeq, Seq(Shape(5, 16)))

      val resumed = Module.loadCheckpoint(prefix, 2, loadOptimizerStates = true)
      for (each <- Seq(module, resumed)) each.fit(rows, None, 4, options.setBeginEpoch(2))
      assertEquals(resumed.getParams, module.getParams)
    }
  }

  scoped("parameters that do not fit change nothing, and fixed ones do not learn") {
    val rows = Networks.batches(16, 8)
    val module = new Module.Builder(Networks.classifier()).setFixedParamNames("scores_bias").build()
    fails[StateError]("call bind first")(module.initParams())
    module.bind(rows.provideData, Some(rows.provideLabelDesc), inputsNeedGrad = true)
    fails[ArgumentError]("no value for the parameter 'hidden_weight'")(module.setParams(Map.empty, null))
    fails[ArgumentError]("has shape (3), not (1)")(
      module.setParams(Map("scores_bias" -> vector(1)), null, allowMissing = true)
    )
    module.fit(rows, fitParams = options.setArgParams(Map("scores_bias" -> vector(1, 2, 3))).setAllowMissing(true))
    assertValues(module.getParams._1("scores_bias"), 1, 2, 3)
    assertEquals(module.getInputGradsMerged().head.shape, Shape(8, 6))
    fails[ArgumentError]("hidden")(module.predict(new DataBatch(normal(8, 7), null)))
    val sharing = new Module(module.getSymbol)
    sharing.bind(ListMap("data" -> Shape(8, 6)), forTraining = false, sharedModule = Some(module))
    assertEquals(sharing.predict(rows), module.predict(rows))
  }

  scoped("what users dispose of or keep does not break a fit") {
    val (rows, module) = (Networks.batches(16, 8), new Module(Networks.classifier()))
    var offset: NDArray = null
    val metric = new CustomMetric(
      { (_, _) =>
        if (offset == null) offset = ResourceScope.keep(vector(1))
        offset.toScalar
      },
      "one"
    )
    module.fit(
      rows,
      Some(rows),
      2,
      options.setEvalMetric(metric).setEpochEndCallback { (_, _, arguments, _) =>
        (arguments("scores_bias") * 2).disposeDeps()
        (module.getOutputsMerged() ++ module.getOutputs().flatten).foreach(_.dispose())
      }
    )
    assertEquals(module.predict(rows).head.shape, Shape(16, 3))
  }

  scoped("FeedForward trains, saves, loads and predicts") {
    inFolder { folder =>
      val (rows, batches) = (Networks.batches(100, 32), mutable.Buffer.empty[Int])
      val model = ResourceScope.using() {
        FeedForward
          .newBuilder(Networks.classifier())
          .setNumEpoch(10)
          .setEpochSize(6)
          .setOptimizer(new Adam(0.02f))
          .setTrainData(rows)
          .setBatchEndCallback((_, number, _) => batches += number)
          .setEpochEndCallback(Callback.doCheckpoint(s"$folder/net", 5))
          .build()
      }
      assertEquals(batches.toSeq, Seq.fill(10)(1 to 6).flatten)
      assert(model.score(rows, new Accuracy).value > 0.85)
      val predictions = FeedForward.load(s"$folder/net", 10).predict(rows).head
      assertEquals((predictions.shape, predictions), (Shape(100, 3), model.predict(rows).head))
    }
  }

  scoped("NDArrayIter pads, discards, rolls over and shuffles") {
    def passes(handling: String, shuffle: Boolean = false) = {
      val rows = new NDArrayIter(Array(NDArray.arange(5)), null, 2, shuffle, handling)
      Seq.fill(2) { rows.reset(); rows.map(batch => batch.data(0).toIntArray.mkString + "-" * batch.pad).mkString(" ") }
    }
    assertEquals(passes("pad"), Seq.fill(2)("01 23 40-"))
    assertEquals(passes("discard"), Seq.fill(2)("01 23"))
    assertEquals(passes("roll_over"), Seq("01 23 40", "12 34"))
    val shuffled = passes("pad", shuffle = true).map(_.filter(_.isDigit).take(5))
    assert(shuffled.forall(_.sorted == "01234") && shuffled.distinct.length == 2, shuffled)
  }

  scoped("changing a batch in place leaves the data as it is") {
    val samples = vector(2, 4, 6)
    val rows = new NDArrayIter(Array(samples), Array(samples), 2)
    for (batch <- rows; array <- batch.data ++ batch.label) array.divInplace(2)
    assertValues(samples, 2, 4, 6)
  }

  scoped("fit refuses labelled data for a symbol that has no loss") {
    val scores = Symbol.compose("FullyConnected")(Symbol.Variable("data"))("num_hidden" -> 2)
    val rows = new NDArrayIter(Array(NDArray.ones(4, 2)), Array(NDArray.zeros(4)), 2)
    fails[ArgumentError]("has no loss")(new Module(scores).fit(rows))
    fails[ArgumentError]("has no loss")(new FeedForward(scores, numEpoch = 1).fit(rows))
    for (head <- Seq("MakeLoss", "make_loss")) {
      val module = new Module(Symbol.compose(head)(scores)())
      module.fit(rows)
      assert(module.getParams._1.values.exists(_.toArray.forall(_ < 0)))
    }
  }

  scoped("fit refuses an epoch that has no batch") {
    val scores = Symbol.compose("FullyConnected")(Symbol.Variable("data"))("num_hidden" -> 2)
    val once = new NDArrayIter(Vector(NDArray.ones(4, 2))) { override def reset(): Unit = () }
    fails[StateError]("no batch in epoch 1")(new Module(Symbol.compose("MakeLoss")(scores)()).fit(once, numEpoch = 2))
  }

  bare("a file iterator reads through the runtime, and belongs to its scope") {
    inFolder { folder =>
      Files.writeString(folder.resolve("x.csv"), "a;b\r\n1,5;2\r\n3;4\r\n5;6\r\n")
      val params = Map("data_csv" -> s"$folder/x.csv", "data_shape" -> "(2,)", "batch_size" -> "2", "label_name" -> "y")
      val rows = ResourceScope.using()(IO.CSVIter(params))
      assertEquals(rows.provideLabel, ListMap("y" -> Shape(2)))
      assertEquals(
        ResourceScope.using()(rows.map(b => (b.data(0).toArray.toSeq, b.pad)).toList),
        List((Seq(1.5f, 2, 3, 4), 0), (Seq(5, 6, 1.5f, 2), 1))
      )
      rows.close()
      fails[BadFileError]("line 2 has 2 values")(IO.CSVIter(params + ("data_shape" -> "3")))
    }
  }

  scoped("metrics measure what they say") {
    val (label, pred) = (vector(1, 0, 1), NDArray.array(Array(0.25f, 0.75f, 0.5f, 0.5f, 1f, 0f), Shape(3, 2)))
    def of(metric: EvalMetric, truth: NDArray = label, guess: NDArray = pred) = {
      metric.update(truth, guess); metric.get._2(0)
    }
    val all = new CompositeEvalMetric
    Seq(new Accuracy, new TopKAccuracy(2), new F1, new CustomMetric((l, _) => l.size.toFloat, "count")).foreach(all.add)
    of(all)
    assertClose(all.get._2, Array(2f / 3, 1, 2f / 3, 3))
    assertClose(
      Array(new MAE, new MSE, new RMSE).map(of(_, guess = vector(1, 3, 1).reshape(Shape(3, 1)))),
      Array(1, 3, math.sqrt(3).toFloat)
    )
    assertEqualsFloat(of(new Perplexity(Some(1))), 2, 1e-5f)
    fails[ArgumentError]("do not fit")(of(new Accuracy, vector(1)))
  }

  scoped("initializers go by name") {
    def filled(initializer: Initializer, name: String) = {
      val x = NDArray.zeros(100, 200); initializer(name, x); x.toArray
    }
    assertEqualsFloat(filled(new Xavier, "a_weight").max, math.sqrt(3.0 / 150).toFloat, 1e-3f)
    assertEqualsFloat(filled(new Normal(2), "a_weight").map(x => x * x).sum / 20000, 4, 0.2f)
    assertEquals(filled(new Mixed(List("odd", ".*"), List(new Constant(7), new Uniform())), "an_odd_one").head, 7f)
    assertEquals(filled(new Uniform(), "a_gamma").head, 1f)
    fails[ArgumentError]("no rule initializes 'odd'")(filled(new Uniform(), "odd"))
  }
}
