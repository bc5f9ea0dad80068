package tenure

import tenure.io.NDArrayIter
import tenure.module.{FitParams, Module}
import tenure.nn.{Dense, Loss, Trainer}
import tenure.optimizer.{Adam, SGD}

/** A call that cannot mean what it says is an error that names the cause. */
class MistakesSuite extends Checked {
  private def scores = Symbol.api.FullyConnected(Some(Symbol.Variable("data")), num_hidden = 2, name = "out")
  private def classifier = Symbol.compose("SoftmaxOutput")(scores, Symbol.Variable("label"))()
  private def batches = new NDArrayIter(Vector(NDArray.ones(4, 3)), Vector(NDArray.zeros(4)), 2)
  private def scheduled = new SGD(0.5f, lrScheduler = new FactorScheduler(1, 0.5f))

  scoped("a rate that cannot be right is refused wherever it is given") {
    for (rate <- Seq(-0.1f, Float.NaN, Float.PositiveInfinity)) {
      fails[ArgumentError]("learning rate cannot be")(new Adam(rate))
      val (net, scheduler) = (new Dense(1), new LRScheduler { def apply(updates: Int): Float = rate })
      Autograd.record(net(NDArray.ones(1, 1))).backward()
      fails[ArgumentError]("learning rate cannot be")(new Trainer(net, new SGD(lrScheduler = scheduler)).step(1))
    }
  }

  scoped("a resumed module does not lose its schedule") {
    inFolder { folder =>
      val (first, prefix) = (new Module(classifier), folder.resolve("net").toString)
      def fit(module: Module, optimizer: Optimizer) = module.fit(batches, 1, new FitParams().setOptimizer(optimizer))
      fit(first, scheduled)
      first.saveCheckpoint(prefix, 1, saveOptStates = true)
      val resumed = Module.loadCheckpoint(prefix, 1, true)
      for (forgetful <- Seq(new SGD(), new SGD(0.5f)))
        fails[ArgumentError]("was saved with a scheduler")(fit(resumed, forgetful))
      Seq(first, resumed).foreach(fit(_, scheduled))
      assertEquals(resumed.getParams._1("out_bias"), first.getParams._1("out_bias"))
      fit(Module.loadCheckpoint(prefix, 1, true), new SGD(0.01f))
    }
  }

  scoped("a subclass of Module needs a loss, unless it gives gradients") {
    fails[ArgumentError]("has no loss")(new Module(scores) {}.fit(batches))
    val own = new Module(scores) {
      override def backward(outGrads: Array[NDArray]): Unit = super.backward(Array(-NDArray.ones(2, 2)))
      override def updateMetric(metric: EvalMetric, labels: IndexedSeq[NDArray]): Unit = ()
    }
    own.fit(batches, 1, new FitParams().setOptimizer(new SGD(1f, 0f, 0f)))
    assertValues(own.getParams._1("out_bias"), 2, 2)
  }

  scoped("a metric with several values has no single one") {
    val both = new CompositeEvalMetric
    both.add(new MAE)
    both.update(vector(0), vector(2))
    assertEquals(both.value, 2f)
    both.add(new MSE)
    fails[StateError]("2 values (mae, mse)")(both.value)
  }

  scoped("a null array is called that") {
    val (x, none) = (NDArray.ones(2, 2), null: NDArray)
    val calls = Seq[() => Any](
      () => x + none,
      () => x.copyTo(none),
      () => Loss.l2(x, none),
      () => new Dense(1).apply(none),
      () => new Accuracy().update(none, x),
      () => NDArray.concatenate(x, none),
      () => NDArray.api.dot(x, none),
      () => NDArray.api.add_n(Array(x, none, x)),
      () => KVStore.create().init("key", none)
    )
    for (call <- calls) fails[ArgumentError]("null")(call())
  }

  scoped("labels may be integers") {
    val (pred, label) = (vector(0.25f, 0.5f), vector(1, 0))
    for (dtype <- Seq(DType.Int32, DType.Int64, DType.UInt8, DType.Bool)) {
      assertValues(Loss.l1(pred, label.asType(dtype)), 0.75f, 0.5f)
      assertValues(Loss.l2(pred, label.asType(dtype)), 0.28125f, 0.125f)
      assertEquals(Loss.sigmoidCrossEntropy(pred, label.asType(dtype)), Loss.sigmoidCrossEntropy(pred, label))
    }
  }

  test("the latest open mode holds, in whatever order modes are closed") {
    for (kinds <- 0 until 8; order <- (0 until 3).permutations) {
      val records = (0 until 3).map(index => (kinds >> index & 1) == 1)
      val modes = records.map(if (_) Autograd.recording() else Autograd.paused())
      for (closed <- 1 to 3) {
        modes(order(closed - 1)).close()
        assertEquals(Autograd.isRecording, order.drop(closed).maxOption.exists(records))
      }
    }
    Autograd.record(Autograd.paused()).close()
    assert(!Autograd.isRecording)
    val outer = Autograd.recording()
    fails[StateError]("by the thread that made it")(together(1)(_ => outer.close()))
    Autograd.pause(outer.close())
    assert(!Autograd.isRecording)
  }
}
