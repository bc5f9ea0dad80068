package tenure

/** Converts arrays where the program has not asked for a cast, as when a model is given an input of another type. */
private[tenure] object Conversion {

  /** The array itself if it has that type, and otherwise a new one. A value that the type cannot hold is an error,
    * whose message begins with `what`.
    */
  def checked(array: NDArray, dtype: DType, what: => String): NDArray =
    if (array.dtype == dtype) array
    else
      ResourceScope.using() {
        array.waitToRead() // An earlier kernel's failure is not about this array's type.
        val converted = Operation("_checked_cast")(array)("dtype" -> dtype)
        try converted.waitToRead()
        catch { case error: OutOfRangeError => throw new ArgumentError(s"$what: ${error.getMessage}") }
        converted
      }

  /** Overwrites an array that a symbol is bound to. */
  def write(source: NDArray, target: NDArray, name: String): Unit =
    if (source.dtype == target.dtype) source.copyTo(target): Unit
    else
      ResourceScope.using()(checked(source, target.dtype, s"'$name' is bound with another type").copyTo(target): Unit)
}
