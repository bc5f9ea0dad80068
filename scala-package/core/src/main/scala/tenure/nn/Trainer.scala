package tenure.nn

import tenure._

/** Applies an optimizer to the parameters that `net` has now, and owns the optimizer's state for them. If `net` gains a
  * parameter that no trainer has, `step` throws.
  *
  * With the `kvstore` "dist_sync", every rank takes rank 0's weights, and gradients are summed over the ranks.
  */
final class Trainer(net: Layer, val optimizer: Optimizer, kvstore: String) extends ResourceOwner("a Trainer") {
  def this(net: Layer, optimizer: Optimizer) = this(net, optimizer, null)

  private val parameters = net.parameters.values.filter(_.isLearned).toVector.distinct
  private val updater = Optimizer.getUpdater(optimizer).within(this)
  updater.task = {
    val paths = net.parameters.toSeq.groupMap(_._2)(_._1)
    Optimizer.Task(multipliesRescale = true, aliases = parameters.map(p => paths(p) :+ p.name))
  }
  optimizer.learnNames(Trainer.UsualNames ++ net.parameters.keys ++ net.parameters.values.map(_.name))
  private val coverage = orDispose(new Coverage(net, parameters))
  private val store = orDispose(KVStore.forTraining(this, kvstore))
  for (ranks <- store; (parameter, index) <- parameters.zipWithIndex)
    orDispose(parameter.whenInitialized(values => ranks.broadcast(Seq(s"parameter $index" -> values))))

  /** Updates each parameter that a backward pass has reached since the last step, with its gradient over `batchSize`.
    *
    * If a gradient depends on a kernel that failed, it throws that kernel's error, or a [[StateError]] once that has
    * been thrown. A step that throws has changed nothing.
    */
  def step(batchSize: Int): Unit = {
    Errors.check(batchSize > 0, s"batchSize must be positive, not $batchSize")
    coverage.check()
    if (!update(batchSize))
      throw new StateError("no parameter has a new gradient; call backward on a recorded loss before step")
  }

  /** Takes part in the other ranks' steps until all have called this. It is for ranks with uneven numbers of batches. */
  def join(): Unit = if (store.nonEmpty) Autograd.pause(ResourceScope.using() {
    // The other ranks' gradients must not stay in those that this one goes on adding to.
    val kept = accumulating.map(parameter => parameter.grad -> parameter.grad.copy())
    while (update(0)) ()
    for ((gradient, values) <- kept) values.copyTo(gradient)
  })

  private def accumulating =
    parameters.filter(parameter => parameter.isInitialized && parameter.data.info.addsGradients)

  private def update(batchSize: Int): Boolean = use { _ =>
    val ready = parameters.indices.filter(parameters(_).isInitialized)
    // A rank with no batch has nothing to add, not even a pass that it skipped.
    val here =
      if (batchSize == 0) Nil else ready.zip(Freshness.areNew(ready.map(parameters(_).data))).filter(_._2).map(_._1)
    val (size, fresh) =
      store.fold[(Double, Seq[Int])]((batchSize.toDouble, here))(sumGradients(_, ready, here, batchSize))
    val isDue = size != 0 && fresh.nonEmpty
    try
      if (isDue) {
        updater.task = updater.task.copy(batchSize = Some(size))
        updater.applyChecked(fresh.map(index => (index, parameters(index).grad, parameters(index).data)))
      }
    finally
      // Each rank keeps its share of a sum, which then counts once if it is not zeroed.
      for (ranks <- store; parameter <- accumulating) Autograd.pause(parameter.grad /= ranks.numWorkers.toDouble)
    isDue
  }

  /** Returns the ranks' mean batch size, and the parameters that a backward pass has reached on any of them. */
  private def sumGradients(ranks: KVStore, ready: Seq[Int], fresh: Seq[Int], batchSize: Int): (Double, Seq[Int]) =
    Autograd.pause(ResourceScope.using() {
      val (learned, isFresh) = (ready.filter(parameters(_).data.info.hasGradient), fresh.toSet)
      def keepsTerms(index: Int) = batchSize != 0 && parameters(index).data.info.addsGradients
      learned.filterNot(index => isFresh(index) || keepsTerms(index)).foreach(parameters(_).grad.set(0.0))
      val reached = NDArray.array(
        parameters.indices.map(i => if (isFresh(i)) 1f else 0f).toArray,
        Shape(parameters.length),
        Context.cpu()
      )
      val size = ranks.allReduce(
        learned.map(i => s"parameter $i" -> parameters(i).grad) :+ ("reached" -> reached),
        batchSize.toDouble
      )
      // Each now holds the sum, which must not be summed again.
      Freshness.markUsed(learned.map(parameters(_).data), null)
      val counts = reached.toArray
      (size, learned.filter(counts(_) > 0))
    })

  /** With the layer's `saveParameters` and `loadParameters`, these resume training bit for bit. */
  def saveStates(fname: String): Unit = use(_ => updater.saveStates(fname, parameters.map(_.data)))
  def loadStates(fname: String): Unit = use(_ => updater.loadStates(fname, parameters.map(_.data)))

  override def dispose(): Unit =
    try {
      if (store != null && store.nonEmpty) parameters.foreach(_.forgetListener())
      updater.dispose()
    } finally super.dispose()
}

private object Trainer {

  /** One list of multipliers, such as no decay for biases and norms, may serve networks that lack some of these. */
  private val UsualNames = Seq("weight", "bias", "gamma", "beta")
}
