package tenure

import scala.collection.mutable

/** MXNet's name for what applies gradients. */
trait MXKVStoreUpdater {
  def update(key: Int, recv: NDArray, local: NDArray): Unit
  def dispose(): Unit
}

/** Applies an optimizer, and keeps the state of each parameter until either of them is closed. */
final class Updater private[tenure] (val optimizer: Optimizer) extends MXKVStoreUpdater with AutoCloseable {
  private final class States extends ResourceOwner("an Updater") {
    val byIndex: mutable.Map[Int, AnyRef] = mutable.Map.empty
    val counts: mutable.Map[Int, Int] = mutable.Map.empty

    def of(index: Int, weight: NDArray): AnyRef =
      byIndex.getOrElseUpdate(index, own(add(optimizer.createState(index, weight))))

    /** The built-in optimizers make their state outside every scope. */
    private def add(state: AnyRef) = {
      for (resource <- Contents.of(state) if optimizer.holds(resource)) resource.cell.moveTo(cell)
      state
    }
  }

  private var parent: NativeResource = _
  private var states: States = _
  private[tenure] var task = Optimizer.Task()

  private def newStates(): States = {
    val made = optimizer.hold(new States)
    if (parent != null) made.cell.moveTo(parent.cell)
    made
  }

  private def current: States = {
    if (states == null) states = newStates()
    states
  }

  /** Its state then goes with `owner` too. */
  private[tenure] def within(owner: NativeResource): Updater = { parent = owner; this }
  private[tenure] def isWithin(owner: NativeResource): Boolean = parent eq owner

  override def update(index: Int, grad: NDArray, weight: NDArray): Unit = updateAll(Seq((index, grad, weight)))

  /** Each is an index, a gradient and a weight. The built-in optimizers update all of them in one operation.
    *
    * It throws, and changes nothing, if a gradient depends on a kernel that failed, or if an attached gradient has been
    * applied to its weight and has had no new values since.
    */
  def updateAll(parameters: Seq[(Int, NDArray, NDArray)]): Unit =
    Freshness.once(parameters.map(_._3), parameters.map(_._2))(run(parameters))

  /** The same, for gradients that have been checked. */
  private[tenure] def applyChecked(parameters: Seq[(Int, NDArray, NDArray)]): Unit = {
    run(parameters)
    Freshness.markUsed(parameters.map(_._3), parameters.map(_._2))
  }

  private def run(parameters: Seq[(Int, NDArray, NDArray)]): Unit = Autograd.pause(current.use { _ =>
    optimizer.workingOn(task) {
      optimizer.requireKnownNames()
      val steps = parameters.map { case (index, grad, weight) =>
        Optimizer.Step(index, weight, grad, current.of(index, weight))
      }
      if (steps.nonEmpty) optimizer.counted(current.counts)(optimizer.updateAll(steps, current))
    }
  })

  /** `weights` are in the order of their indices. */
  def saveStates(fname: String, weights: Seq[NDArray]): Unit = writeStates(weights)(NDArray.save(fname, _))

  private[tenure] def writeStates(weights: Seq[NDArray])(write: collection.Map[String, NDArray] => Unit): Unit =
    current.use(_ => optimizer.counted(current.counts)(OptimizerFile.save(optimizer, weights, current.byIndex)(write)))

  /** If the file does not fit, nothing changes. */
  def loadStates(fname: String, weights: Seq[NDArray]): Unit = Autograd.pause {
    val loaded = newStates()
    loaded.orDispose(optimizer.workingOn(task)(ResourceScope.using() {
      val file = new OptimizerFile(fname, optimizer, weights)
      for (index <- weights.indices) {
        file.bytesOf(index).foreach(bytes => loaded.byIndex(index) = loaded.own(optimizer.deserializeState(bytes)))
        file.fill(index, loaded.of(index, weights(index)))
      }
      (loaded.counts ++= file.counts): Unit
    }))
    dispose()
    states = loaded
  }

  /** Frees the state. A later update starts with new state. */
  override def dispose(): Unit = if (states != null) {
    val old = states
    states = null
    try if (!old.isDisposed) old.byIndex.values.foreach(optimizer.disposeState)
    finally old.dispose()
  }

  override def close(): Unit = dispose()
}
