package tenure

/** The type of an array's elements. `id` is its number in files. */
@SerialVersionUID(1L)
final class DType private (val id: Int, name: String, private[tenure] val bytes: Int) extends Serializable {
  override def toString: String = name

  @annotation.unused // Java's serialization calls it.
  private def readResolve(): AnyRef = DType(id)
}

object DType {

  /** For `import tenure.DType.DType`, as programs written for MXNet's enumeration have it. */
  type DType = tenure.DType

  val Float32: DType = new DType(TnConstants.TN_FLOAT32, "float32", 4)
  val Float64: DType = new DType(TnConstants.TN_FLOAT64, "float64", 8)
  val Float16: DType = new DType(TnConstants.TN_FLOAT16, "float16", 2)
  val BFloat16: DType = new DType(TnConstants.TN_BFLOAT16, "bfloat16", 2)
  val UInt8: DType = new DType(TnConstants.TN_UINT8, "uint8", 1)
  val Int8: DType = new DType(TnConstants.TN_INT8, "int8", 1)
  val Int32: DType = new DType(TnConstants.TN_INT32, "int32", 4)
  val Int64: DType = new DType(TnConstants.TN_INT64, "int64", 8)
  val Bool: DType = new DType(TnConstants.TN_BOOL, "bool", 1)

  /** What inference could not find. */
  val Unknown: DType = new DType(-1, "unknown", 0)

  val values: Seq[DType] = Vector(Float32, Float64, Float16, BFloat16, UInt8, Int8, Int32, Int64, Bool, Unknown)

  private val byId = collection.immutable.IntMap.from(values.map(dtype => dtype.id -> dtype))

  def apply(id: Int): DType = byId.getOrElse(id, throw new ArgumentError(s"no type has the id $id"))

  def withName(name: String): DType =
    values.find(_.toString == name).getOrElse(throw new ArgumentError(s"no type is named '$name'"))

  def numOfBytes(dtype: DType): Int = dtype.bytes
}
