package tenure.spark

import tenure._

/** The driver's weights, and the optimizer that changes them. Its arrays belong to the scope in which it is made, and
  * the optimizer's state goes when it is closed.
  */
private[spark] final class Learner(network: Network, optimizer: Optimizer, initializer: Initializer, seed: Long)
    extends AutoCloseable {
  private val parameters = network.parameters.map(variable => NDArray.zeros(variable.shape))
  private val states = network.states.map(variable => NDArray.zeros(variable.shape))
  private val updater = Optimizer.getUpdater(optimizer)

  Seeds.drawingFrom(seed) {
    for ((variable, array) <- (network.parameters ++ network.states).zip(parameters ++ states))
      initializer(variable.name, array)
  }
  optimizer.setIdx2Name(network.parameters.map(_.name).zipWithIndex.map(_.swap).toMap)
  optimizer.setSymbol(Symbol.loadJson(network.json))

  def weights: Weights = Weights(parameters.map(_.toArray), states.map(_.toArray))

  def update(batch: Contribution): Unit = ResourceScope.using() {
    optimizer.setRescaleGrad(1f / batch.rows.toFloat)
    updater.updateAll(parameters.zipWithIndex.map { case (parameter, index) =>
      (index, NDArray.array(batch.gradients(index), parameter.shape), parameter)
    })
    states.lazyZip(batch.meanStates).foreach(_.set(_))
  }

  def checkpoint(): Checkpoint = Checkpoint.of(
    network.json,
    network.parameters.map(_.name).zip(parameters).toMap,
    network.states.map(_.name).zip(states).toMap
  )

  override def close(): Unit = optimizer.close()
}
