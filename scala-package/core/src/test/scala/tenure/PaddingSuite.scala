package tenure

import tenure.io.NDArrayIter
import tenure.module.{FitParams, Module}

/** The samples that fill up a last batch are in no score and no prediction. */
class PaddingSuite extends Checked {
  private def data = Symbol.Variable("data")

  /** It predicts the largest of the scores, and has a weight so that it can be fitted. */
  private def classifier = Symbol.compose("SoftmaxOutput")(
    Symbol.compose("broadcast_mul")(data, Symbol.Variable("scale_weight", shape = Shape(1)))(),
    Symbol.Variable("label")
  )()

  /** The first two are classified correctly. */
  private def fiveSamples(batchSize: Int) =
    new NDArrayIter(
      Vector(vector(1, 0, 1, 0, 0, 1, 0, 1, 0, 1).reshape(Shape(5, 2))),
      Vector(NDArray.zeros(5)),
      batchSize
    )

  private def bound(symbol: Symbol, inputs: DataDesc*): Module = {
    val module = new Module(symbol)
    module.bind(inputs.take(1).toVector, Some(inputs.drop(1).toVector), forTraining = false)
    module.initParams(new Constant(1))
    module
  }

  private def classesIn(scores: NDArray) = Operation("argmax")(scores)("axis" -> 1)

  scoped("an iterator that rolls over is scored and predicted with each sample once") {
    val samples = vector(1, 0, 1, 0, 0, 1, 0, 1, 0, 1).reshape(Shape(5, 2))
    val batches = new NDArrayIter(Vector(samples), Vector(NDArray.zeros(5)), 2, lastBatchHandle = "roll_over")
    val module = bound(classifier, batches.provideDataDesc ++ batches.provideLabelDesc: _*)
    assertEquals(batches.map(_.pad).toList, List(0, 0, 0))
    for (_ <- 1 to 2) {
      assertValues(classesIn(module.predict(batches).head), 0, 0, 1, 1, 1)
      assertEquals(module.score(batches, new Accuracy).value, 0.4f)
    }
  }

  scoped("a score does not depend on the batch size") {
    for (batchSize <- 1 to 5) {
      val batches = fiveSamples(batchSize)
      val module = bound(classifier, batches.provideDataDesc ++ batches.provideLabelDesc: _*)
      assertEquals(module.score(batches, new Accuracy).value, 0.4f)
      assertValues(classesIn(module.predict(batches).head), 0, 0, 1, 1, 1)
      assertEquals(
        new FeedForward(classifier, argParams = module.getParams._1).score(batches, new Accuracy).value,
        0.4f
      )
    }
  }

  scoped("fit measures no padding") {
    val (trained, validated) = (new Accuracy, new Accuracy)
    val options = new FitParams().setInitializer(new Constant(1)).setEvalMetric(trained).setValidationMetric(validated)
    new Module(classifier).fit(fiveSamples(3), fiveSamples(4), 1, options)
    assertEquals((trained.value, validated.value), (0.4f, 0.4f))
  }

  scoped("sequences lose their padding in either layout") {
    // Three samples of two steps. The second has one step right, and the third is padding.
    val scores = vector(1, 0, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1).reshape(Shape(3, 2, 2))
    val labels = vector(0, 1, 0, 1, 99, 99).reshape(Shape(3, 2))
    for (layout <- Seq("NTC", "TNC"); rows <- Seq(-1, 6)) {
      def arranged(array: NDArray) = Operation("SwapAxis")(array)("dim1" -> 0, "dim2" -> layout.indexOf("N"))
      def flat(symbol: Symbol, sizes: Int*) = Symbol.compose("Reshape")(symbol)("shape" -> sizes)
      val symbol = Symbol.compose("SoftmaxOutput")(flat(data, rows, 2), flat(Symbol.Variable("label"), rows))()
      val batch = new DataBatch(Vector(arranged(scores)), Vector(arranged(labels)), null, 1)
      val module = bound(
        symbol,
        DataDesc("data", batch.dataAt(0).shape, layout = layout),
        DataDesc("label", batch.labelAt(0).shape, layout = layout.take(2))
      )
      val expected = if (layout == "NTC") Seq(0f, 1f, 0f, 0f) else Seq(0f, 0f, 1f, 0f)
      assertValues(classesIn(module.predict(batch).head), expected: _*)
      val metric = new Accuracy
      module.updateMetric(metric, batch)
      assertEquals(metric.value, 0.75f)
    }
  }

  scoped("outputs that mix or move the samples have no padding either") {
    val symbol = Symbol.Group(Symbol.compose("sum")(data)(), Symbol.compose("transpose")(data)())
    val module = bound(symbol, DataDesc("data", Shape(3, 2)))
    val values = Vector(vector(1, 2, 3, 4, 5, 6).reshape(Shape(3, 2)))
    val outputs = module.predict(new DataBatch(values, null, null, 1))
    assertValues(outputs(0), 10)
    assertValues(outputs(1), 1, 3, 2, 4)
    fails[ArgumentError]("3 samples cannot have a pad of 4")(module.predict(new DataBatch(values, null, null, 4)))
  }
}
