package tenure

import scala.util.Using

import tenure.module.Module
import tenure.nn._
import tenure.optimizer._

/** A step uses this batch's gradient, once, or throws; and it ignores none of the optimizer's options. */
class StepsSuite extends Checked {
  private val BadRow = 9f

  /** Row r holds r + 1, which is then the gradient of a weight that multiplies it. */
  private def rows(row: Float): NDArray =
    Operation("take")(vector(1, 2, 3).reshape(Shape(3, 1)), vector(row))("mode" -> "raise")

  private final class CountingSGD extends SGD(1f, wd = 0f) { def steps: Int = numUpdate }

  private final class Line(start: Float = 0) extends Layer {
    val weight: Parameter = parameter("weight", new Constant(start))
    val bias: Parameter = parameter("bias", new Constant(start))
    override def forward(x: NDArray): NDArray = x * weight.data(Shape(1, 1), x) + bias.data(Shape(1, 1), x)

    def differentiate(row: Float): NDArray = {
      val x = rows(row)
      val loss = Autograd.record(apply(x))
      loss.backward()
      loss
    }
    def values: (Float, Float) = (weight.data.toScalar, bias.data.toScalar)
  }

  /** One weight that starts at 0, under SGD at rate 1. */
  private abstract class Job extends AutoCloseable {
    val optimizer = new CountingSGD
    def differentiate(row: Float): NDArray
    def step(): Unit
    def weight: NDArray
    def state: (Float, Int) = (weight.toScalar, optimizer.steps)
    override def close(): Unit = optimizer.close()
  }

  private abstract class LayerJob extends Job {
    val net = new Line
    net(rows(0))
    override def differentiate(row: Float): NDArray = net.differentiate(row)
    override def weight: NDArray = net.weight.data
  }

  private final class ModuleJob(request: String = "write") extends Job {
    val module: Module = moduleWith(optimizer, 1, request)
    override def differentiate(row: Float): NDArray = {
      module.forwardBackward(new DataBatch(rows(row), null))
      module.getOutputs().head.head
    }
    override def step(): Unit = module.update()
    override def weight: NDArray = module.getParams._1("m_weight")
  }

  private def moduleWith(optimizer: Optimizer, batchSize: Int, request: String = "write"): Module = {
    val product =
      Symbol.compose("broadcast_mul")(Symbol.Variable("data"), Symbol.Variable("m_weight", shape = Shape(1, 1)))()
    val module = new Module(Symbol.compose("MakeLoss")(product)())
    module.bind(Vector(DataDesc("data", Shape(batchSize, 1))), gradReq = request)
    module.initParams(new Constant(0))
    module.initOptimizer(optimizer)
    module
  }

  private val jobs = Seq[(String, () => Job)](
    "a trainer" -> (() =>
      new LayerJob {
        private val trainer = new Trainer(net, optimizer)
        override def step(): Unit = trainer.step(1)
      }
    ),
    "an updater" -> (() =>
      new LayerJob {
        private val updater = Optimizer.getUpdater(optimizer)
        override def step(): Unit = updater.update(0, net.weight.grad, weight)
      }
    ),
    "an optimizer" -> (() =>
      new LayerJob { override def step(): Unit = optimizer.update(0, weight, net.weight.grad, null) }
    ),
    "a store" -> (() =>
      new LayerJob {
        private val store = KVStore.create()
        store.init("0", weight)
        store.setOptimizer(optimizer)
        override def step(): Unit = { store.push("0", net.weight.grad); store.pull("0", weight) }
      }
    ),
    "a module" -> (() => new ModuleJob)
  )

  private def refusesAndGoesOn[E <: Throwable: reflect.ClassTag](job: Job, part: String): Unit = {
    fails[E](part)(job.step())
    assertEquals(job.state, (-1f, 1))
    job.differentiate(1)
    job.step()
    assertEquals(job.state, (-3f, 2))
  }

  for ((name, make) <- jobs) {
    def afterOneStep(body: Job => Unit): Unit = Using.resource(make()) { job =>
      job.differentiate(0)
      job.step()
      body(job)
    }

    scoped(s"$name needs a backward pass for each step") {
      Using.resource(make())(job => fails[StateError]("backward")(job.step()))
      afterOneStep(refusesAndGoesOn[StateError](_, "backward"))
    }

    scoped(s"$name refuses a failure that this thread or another has seen") {
      for (isOther <- Seq(false, true)) afterOneStep { job =>
        val loss = job.differentiate(BadRow)
        def read(): Unit = intercept[OutOfRangeError](loss.toArray): Unit
        if (isOther) together(1)(_ => read()) else read()
        refusesAndGoesOn[StateError](job, "skip this update")
      }
    }

    scoped(s"$name throws a failure that nobody has seen") {
      afterOneStep { job =>
        job.differentiate(BadRow)
        refusesAndGoesOn[OutOfRangeError](job, "changed nothing")
      }
    }

    scoped(s"under $name, a failed batch with no step costs no other") {
      afterOneStep { job =>
        job.differentiate(BadRow)
        for (_ <- 1 to 3) { job.differentiate(0); job.step() }
        assertEquals(job.state, (-4f, 4))
        intercept[OutOfRangeError](NDArray.waitall()): Unit
      }
    }
  }

  scoped("a trainer follows a gradient that is attached by hand") {
    for ((request, expected) <- Seq("add" -> -2f, "write" -> -1f, "null" -> 0f); isLate <- Seq(false, true)) {
      val net = new Line
      val trainer = new Trainer(net, new SGD(1f, wd = 0f))
      net.differentiate(0)
      if (isLate) { trainer.step(1); net.bias.set(NDArray.zeros(1, 1)) }
      net.bias.data.attachGrad(request)
      for (_ <- 1 to 2) net.differentiate(0)
      trainer.step(1)
      assertEquals(net.values._2, expected, request)
    }
  }

  scoped("a module steps only once for each forward pass") {
    Using.resource(new ModuleJob("write")) { job =>
      job.differentiate(0)
      job.step()
      job.module.backward()
      fails[StateError]("call forward again")(job.step())
      job.differentiate(1)
      job.step()
      assertEquals(job.state, (-3f, 2))
    }
  }

  scoped("a module starts each sum of gradients from zero") {
    Using.resource(new ModuleJob("add")) { job =>
      for (_ <- 1 to 2) { job.differentiate(0); job.differentiate(1); job.step() }
      fails[StateError]("backward")(job.step())
      assertEquals(job.state, (-6f, 2))
    }
  }

  scoped("multipliers apply under a trainer, by path before name") {
    for (momentum <- Seq(0f, 0.5f)) {
      val (first, second) = (new Line(1), new Line(1))
      val (net, optimizer) = (new Sequential(first, second), new SGD(1f, momentum, 1f))
      optimizer.setLrMult(Map(Right("bias") -> 0f, Right("1.bias") -> 0.5f))
      optimizer.setWdMult(Map(Right("0.weight") -> 3f))
      Autograd.record(net(vector(1).reshape(Shape(1, 1)))).backward()
      new Trainer(net, optimizer).step(1)
      assertEquals(Seq(first.values, second.values), Seq((-3f, 1f), (-2f, 0f)))
    }
  }

  scoped("each user of an optimizer divides by its own batch size, once") {
    val (optimizer, net) = (new SGD(1f, wd = 0f), new Line)
    def changeUnder(trainer: Trainer) = {
      net.differentiate(0)
      val before = net.values._1
      trainer.step(4)
      before - net.values._1
    }
    def changeOf(module: Module) = {
      module.forwardBackward(new DataBatch(NDArray.ones(module.dataShapes.head.shape), null))
      module.update()
      -module.getParams._1("m_weight").toScalar
    }
    val modules = Seq(2, 8).map(moduleWith(optimizer, _))
    for (_ <- 1 to 2) assertEquals(changeUnder(new Trainer(net, optimizer)), 0.25f)
    assertEquals(modules.map(changeOf), Seq(1f, 1f))
    optimizer.setRescaleGrad(2)
    for (_ <- 1 to 2) assertEquals(changeUnder(new Trainer(net, optimizer)), 0.5f)
    assertEquals(changeOf(moduleWith(optimizer, 4)), 8f)
  }

  scoped("optimizers that share a scheduler keep their own rates, until it is given one") {
    val schedule = new FactorScheduler(100, 0.5f)
    val optimizers = Seq(1f, 0.25f).map(new SGD(_, 0f, 0f, 0f, schedule))
    def changes = optimizers.map { optimizer =>
      val weight = vector(0)
      optimizer.update(0, weight, vector(-1), null)
      weight.toScalar
    }
    for (_ <- 1 to 2) assertEquals(changes, Seq(1f, 0.25f))
    schedule.baseLR = 2
    assertEquals(changes, Seq(2f, 2f))
  }

  scoped("a multiplier for a name that no parameter has is an error") {
    val (net, other, optimizer) = (new Line, new Sequential(new Line), new SGD(1f, wd = 0f))
    val trainer = new Trainer(net, optimizer)
    optimizer.setWdMult(Map(Right("gamma") -> 0f))
    optimizer.setLrMult(Map(Right("0.weight") -> 0f))
    net.differentiate(0)
    fails[ArgumentError]("multiplier for '0.weight'")(trainer.step(1))
    assertEquals(net.values, (0f, 0f))
    assertEquals(new Trainer(other, optimizer).optimizer, optimizer: Optimizer) // Its parameter has that path.
    trainer.step(1)
    assertEquals(net.values, (-1f, -1f))

    val misspelt = new SGD
    misspelt.setLrMult(Map(Right("wieght") -> 0f))
    val scores = Symbol.compose("FullyConnected")(Symbol.Variable("data"))("num_hidden" -> 1)
    val rows = new tenure.io.NDArrayIter(Vector(NDArray.ones(1, 1)))
    fails[ArgumentError]("multiplier for 'wieght'") {
      new Module(scores).fit(rows, 1, new tenure.module.FitParams().setOptimizer(misspelt))
    }
  }

  test("a default rate never replaces one that was given") {
    val optimizers = Seq[(LRScheduler => Optimizer, Float)](
      (schedule => new SGD(lrScheduler = schedule), 0.01f),
      (schedule => new NAG(lrScheduler = schedule), 0.01f),
      (schedule => new Adam(lrScheduler = schedule), 0.002f),
      (schedule => new RMSProp(lrScheduler = schedule), 0.002f)
    )
    for ((make, default) <- optimizers; rate <- Seq(0.1f, 0.01f)) {
      val (assigned, plain) = (new FactorScheduler(10, 0.5f), new MultiFactorScheduler(Array(10), 0.5f))
      assigned.baseLR = rate
      val constructed = new LRScheduler(rate) { override def apply(numUpdate: Int): Float = baseLR }
      val schedules = Seq(assigned, constructed, plain)
      schedules.foreach(make)
      assertEquals(schedules.map(_(0)), Seq(rate, rate, default))
      assertEquals(new Adam(0.002f, lrScheduler = assigned).learningRate, assigned.baseLR)
    }
    assertEquals((new FactorScheduler(1, 1).baseLR, new SGD(momentum = 0.9f).learningRate), (0.01f, 0.01f))
  }
}
