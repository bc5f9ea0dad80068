package tenure

/** What was live at one moment. Subtract an earlier one for the change, and print either. */
final class MemorySnapshot private (ownCell: Cell) extends NativeResource(ownCell) {
  private val handleTotal, byteTotal = new Array[Long](1)
  use(Tn.SnapshotGetTotals(null, _, handleTotal, byteTotal))

  def handles: Long = handleTotal(0)
  def bytes: Long = byteTotal(0)

  def items: Array[MemoryItem] = list(TnConstants.TN_SNAPSHOT_ITEMS)

  /** One item for each site, operator and holder, with the largest first. */
  def bySite: Array[MemoryItem] = list(TnConstants.TN_SNAPSHOT_SITES)

  private def list(form: Int) =
    use(handle => Texts.readList(Tn.SnapshotDescribe(null, handle, form, _, _)))
      .grouped(MemorySnapshot.Fields)
      .map(new MemoryItem(_))
      .toArray

  def minus(earlier: MemorySnapshot): MemorySnapshot =
    use(later => earlier.use(handle => MemorySnapshot.create(Tn.SnapshotSubtract(_, later, handle, _))))

  /** What only this one has. Freeing something makes up only for another of the same type and shape. */
  private[tenure] def leaksSince(earlier: MemorySnapshot): MemorySnapshot =
    use(later => earlier.use(handle => MemorySnapshot.create(Tn.SnapshotFindLeaks(_, later, handle, _))))

  def -(earlier: MemorySnapshot): MemorySnapshot = minus(earlier)

  override def toString: String =
    if (isDisposed) "<MemorySnapshot that was disposed>"
    else use(handle => Texts.read(Tn.SnapshotDescribe(null, handle, TnConstants.TN_SNAPSHOT_TABLE, _, _)))
}

private[tenure] object MemorySnapshot {
  private val Kind = new Cell.Kind("a MemorySnapshot")
  private val Fields = 8

  private def create(function: (Array[Long], Array[Long]) => Unit) = new MemorySnapshot(Cell.create(Kind)(function))

  def take(): MemorySnapshot = create(Tn.SnapshotCreate)
}
