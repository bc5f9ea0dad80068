package tenure.nn

import tenure._

/** Applies an optimizer to the parameters that `net` has now, and owns the optimizer's state for them.
  *
  * With the `kvstore` "dist_sync", every rank takes rank 0's weights, and gradients are summed over the ranks.
  */
final class Trainer(net: Layer, val optimizer: Optimizer, kvstore: String) extends ResourceOwner("a Trainer") {
  def this(net: Layer, optimizer: Optimizer) = this(net, optimizer, null)

  private val parameters = net.parameters.values.filter(_.isLearned).toVector.distinct
  private val coverage = orDispose(new Coverage(net, parameters))
  private val updater = Optimizer.getUpdater(optimizer).within(this)
  private val writesSeen = new Array[Long](parameters.length)
  private val store = orDispose(KVStore.forTraining(this, kvstore))
  for (ranks <- store; (parameter, index) <- parameters.zipWithIndex)
    orDispose(parameter.whenInitialized(values => ranks.broadcast(Seq(s"parameter $index" -> values))))

  /** Updates each parameter that a backward pass has reached since the last step, with its gradient over `batchSize`. */
  def step(batchSize: Int): Unit = {
    Errors.check(batchSize > 0, s"batchSize must be positive, not $batchSize")
    coverage.check()
    if (!update(batchSize))
      throw new StateError("no parameter has a new gradient; call backward on a recorded loss before step")
  }

  /** Takes part in the other ranks' steps until all have called this. It is for ranks with uneven numbers of batches. */
  def join(): Unit = while (store.nonEmpty && update(0)) ()

  private def update(batchSize: Int): Boolean = use { _ =>
    val writes = parameters.map(p => if (p.isInitialized) p.data.info.gradientWrites else 0L)
    val here = parameters.indices.filter(index => writes(index) != writesSeen(index))
    val (size, fresh) = store.fold[(Double, Seq[Int])]((batchSize.toDouble, here))(sumGradients(_, here, batchSize))
    val isDue = size != 0 && fresh.nonEmpty
    if (isDue) {
      optimizer.setRescaleGrad(1f / size.toFloat)
      updater.updateAll(fresh.map(index => (index, parameters(index).grad, parameters(index).data)))
      writes.copyToArray(writesSeen): Unit
    }
    isDue
  }

  /** Returns the ranks' mean batch size, and the parameters that a backward pass has reached on any of them. */
  private def sumGradients(ranks: KVStore, fresh: Seq[Int], batchSize: Int): (Double, Seq[Int]) =
    Autograd.pause(ResourceScope.using() {
      val (ready, isFresh) = (parameters.indices.filter(parameters(_).isInitialized), fresh.toSet)
      ready.filterNot(isFresh).foreach(parameters(_).grad.set(0.0))
      val reached = NDArray.array(
        parameters.indices.map(i => if (isFresh(i)) 1f else 0f).toArray,
        Shape(parameters.length),
        Context.cpu()
      )
      val size = ranks.allReduce(
        ready.map(i => s"parameter $i" -> parameters(i).grad) :+ ("reached" -> reached),
        batchSize.toDouble
      )
      val counts = reached.toArray
      (size, ready.filter(counts(_) > 0))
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
