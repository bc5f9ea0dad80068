package tenure

import scala.collection.mutable

/** What an array was computed from, for `disposeDeps`. It holds cells, and so keeps no array alive.
  *
  * A chain of freed cells only links live ones. It is cut out whenever a lineage has become deeper than it was large at
  * the last cut, so a loop neither grows it nor spends more than constant time on each step.
  */
private[tenure] final class Lineage private (
    val sources: Array[Cell],
    private val depth: Int,
    private val mostDepth: Int
)

private[tenure] object Lineage {
  private val LeastSteps = 64

  def note(result: Cell, sources: Array[Cell]): Unit = if (sources.length > 0) {
    var depth = 0
    var mostDepth = LeastSteps
    var index = 0
    while (index < sources.length) {
      val known = sources(index).lineage
      if (known != null) {
        depth = depth.max(known.depth)
        mostDepth = mostDepth.max(known.mostDepth)
      }
      index += 1
    }
    result.lineage = new Lineage(sources, depth + 1, mostDepth)
    if (depth >= mostDepth) compact(result)
  }

  /** The given cells, and all that they were computed from. */
  def ancestry(cells: Iterable[Cell]): mutable.Set[Cell] = reach(cells, sourcesOf)

  private def sourcesOf(cell: Cell): Iterable[Cell] = Option(cell.lineage).fold(Seq.empty[Cell])(_.sources.toSeq)

  private def reach(start: Iterable[Cell], step: Cell => Iterable[Cell]): mutable.Set[Cell] = {
    val seen = mutable.Set.from(start)
    val pending = mutable.Stack.from(seen)
    while (pending.nonEmpty) for (cell <- step(pending.pop()) if seen.add(cell)) pending.push(cell)
    seen
  }

  private def compact(root: Cell): Unit = {
    val kept = mutable.Map.empty[Cell, Array[Cell]]
    def liveSources(cell: Cell) = reach(sourcesOf(cell), c => if (c.isFreed) sourcesOf(c) else Nil).filter(!_.isFreed)
    val size = reach(Seq(root), cell => kept.getOrElseUpdate(cell, liveSources(cell).toArray).toSeq).size
    for ((cell, sources) <- kept if cell.lineage != null) cell.lineage = new Lineage(sources, 0, size.max(LeastSteps))
  }
}
