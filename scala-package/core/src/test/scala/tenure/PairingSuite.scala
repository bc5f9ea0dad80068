package tenure

import tenure.infer.Predictor
import tenure.io.NDArrayIter
import tenure.module.{FitParams, Module}
import tenure.optimizer.SGD

/** Arrays reach their inputs by name, and no argument is dropped in silence. */
class PairingSuite extends Checked {
  private val shape = Shape(2, 1)
  private def column(values: Float*) = NDArray.array(values.toArray, shape)
  private def descs(names: String*) = names.toVector.map(DataDesc(_, shape))

  private def batches(data: (String, NDArray)*)(labels: (String, NDArray)*): NDArrayIter = {
    val builder = new NDArrayIter.Builder().setBatchSize(2)
    data.foreach { case (name, array) => builder.addData(name, array) }
    labels.foreach { case (name, array) => builder.addLabel(name, array) }
    builder.build()
  }

  private def difference() = Symbol.Variable("a_data") - Symbol.Variable("b_data")

  /** The outputs are the data and its negative, so only the right labels give no error. */
  private def twoHeads() = {
    val data = Symbol.Variable("data")
    Symbol.Group(
      Symbol.api.LinearRegressionOutput(Some(data), name = "z"),
      Symbol.api.LinearRegressionOutput(Some(data * -1.0), name = "a")
    )
  }

  scoped("inputs go by name, whatever their order") {
    val module = new Module(difference(), Vector("a_data", "b_data"))
    module.bind(descs("b_data", "a_data"), forTraining = false)
    module.initParams()
    val (a, b) = ("a_data" -> column(5, 7), "b_data" -> column(1, 2))
    for (source <- Seq(batches(a, b)(), batches(b, a)())) assertValues(module.predict(source).head, 4, 5)
    assertValues(module.predict(batches(a, b)().next()).head, 4, 5)
    assertValues(module.predict(new NDArrayIter(Array(b._2, a._2), dataBatchSize = 2)).head, 4, 5)
    fails[ArgumentError]("not x, y")(module.predict(batches("x" -> a._2, "y" -> b._2)()))
  }

  scoped("several inputs whose names the symbol lacks are an error") {
    val strangers = batches("x" -> column(5, 7), "y" -> column(1, 2))()
    val cause = "expected the inputs a_data, b_data, not x, y"
    fails[ArgumentError](cause)(new Module(difference(), Vector("a_data", "b_data")).bind(strangers, false))
    fails[ArgumentError](cause)(new FeedForward(difference(), argParams = Map.empty).predict(strangers))
    val labelled = batches("data" -> column(1, 2))("p" -> column(1, 2), "q" -> column(3, 4))
    fails[ArgumentError]("not p, q")(new Module(twoHeads()).fit(labelled))
    fails[ArgumentError]("not p, q")(new FeedForward(twoHeads(), argParams = Map.empty).score(labelled, new MAE))
    fails[ArgumentError]("not a_label")(new Module(twoHeads()).bind(descs("a_label")))
    fails[ArgumentError]("no variable named")(difference().simpleBind(Context.cpu(), "null", descs("x", "y")))
    inFolder { folder =>
      val prefix = folder.resolve("model").toString
      Model.saveCheckpoint(prefix, 0, difference(), Map.empty[String, NDArray], Map.empty[String, NDArray])
      fails[ArgumentError]("'x'")(new Predictor(prefix, descs("x", "y")).run(column(5, 7), column(1, 2)))
    }
  }

  scoped("each label reaches its own loss, and is measured with its own output") {
    val (z, a) = ("z_label" -> column(5, 7), "a_label" -> column(-5, -7))
    val sources = Seq(Seq(z, a), Seq(a, z)).map(batches("data" -> z._2)(_: _*))
    for (bound <- sources; source <- sources) {
      val module = new Module(twoHeads())
      module.bind(bound.provideDataDesc, Some(bound.provideLabelDesc), inputsNeedGrad = true)
      module.initParams()
      assertEquals(module.score(source, new MAE).value, 0f)
      source.reset()
      module.forwardBackward(source.next())
      assertValues(module.getInputGrads().head.head, 0, 0)
      assertEquals(new FeedForward(twoHeads(), argParams = Map.empty).score(source, new MAE).value, 0f)
    }
    val module = new Module(twoHeads())
    fails[StateError]("the loss needs a_label")(module.fit(batches("data" -> z._2)(z)))
  }

  scoped("a repeated step of setting up cannot ask for anything new") {
    val (module, rows) = (new Module(Networks.classifier()), Networks.batches(20, 10))
    val options = new FitParams().setOptimizer(new SGD(0.1f))
    module.fit(rows, 1, options)
    module.fit(rows, 1, options)
    module.fit(rows, 1, new FitParams().setOptimizer(new SGD(0.1f)))
    module.fit(rows)
    module.fit(rows, 1, new FitParams().setArgParams(module.getParams._1.map { case (k, v) => k -> v.copy() }))
    fails[StateError]("another optimizer")(module.fit(rows, 1, new FitParams().setOptimizer(new SGD(0.5f))))
    fails[StateError]("another optimizer")(module.initOptimizer(new SGD(0.5f)))
    fails[NotSupportedError]("'nccl'")(module.fit(rows, 1, new FitParams().setKVStore("nccl")))
    val other = Map("scores_bias" -> vector(1, 2, 3))
    fails[StateError]("'scores_bias' has other values")(module.fit(rows, 1, new FitParams().setArgParams(other)))
    fails[StateError]("'scores_bias' has other values")(module.initParams(argParams = other))
    fails[StateError]("bound already")(module.bind(rows, false))
  }

  scoped("a batch keeps its names when its iterator's arrays have gone") {
    val module = new Module(difference(), Vector("a_data", "b_data"))
    module.bind(descs("a_data", "b_data"), forTraining = false)
    module.initParams()
    val batch = ResourceScope.using()(batches("b_data" -> column(1, 2), "a_data" -> column(5, 7))().next())
    assertValues(module.predict(batch).head, 4, 5)
  }

  scoped("a misspelt gradient request is an error") {
    val arrays = Map("a_data" -> column(5, 7), "b_data" -> column(1, 2))
    val gradients = Map("a_data" -> column(0, 0))
    fails[ArgumentError]("'a_dta'")(difference().bind(Context.cpu(), arrays, gradients, Map("a_dta" -> "write")))
  }

  scoped("samples cannot be on another axis") {
    val builder = new NDArrayIter.Builder().addDataWithDesc(DataDesc("data", shape, layout = "TN"), column(1, 2))
    fails[NotSupportedError]("'TN'")(builder.build())
  }
}
