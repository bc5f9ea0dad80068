package tenure

class TypesSuite extends Checked {
  private def filled(size: Int, value: Long, dtype: DType) = NDArray.zeros(Shape(size), null, dtype).set(value)

  private def assertRefused(cause: String)(result: => NDArray): Unit = {
    val message = intercept[ArgumentError](result.waitToRead()).getMessage
    assert(message.contains(cause), message)
  }

  scoped("integer arithmetic is right or an error") {
    val (eight, zero) = (filled(1, 8, DType.Int32), filled(1, 0, DType.Int32))
    assertRefused("int32 cannot hold")(eight * 0.5)
    assertRefused("int32 cannot hold")(eight.set(2.5))
    assertRefused("division by zero")(eight / 0)
    assertRefused("division by zero")(eight /= zero)
    assertRefused("uint8 cannot hold")(NDArray.api.sum(filled(1000, 1, DType.UInt8)))
    assertValues(eight, 8)
    assertValues(zero < 0.5, 1)
  }

  scoped("a Long keeps all its digits") {
    val big = (1L << 53) + 1
    val x = filled(1, big, DType.Int64)
    assertEquals((x + big).toLongArray.toSeq, Seq(2 * big))
    assertValues(NDArray.equal(x, big) + (x > big - 1), 2)
    assert(intercept[ArgumentError](x.toIntArray).getMessage.contains("cannot hold"))
  }

  scoped("set refuses a value that the array's type cannot hold") {
    val (bytes, ints) = (filled(2, 7, DType.UInt8), filled(1, 7, DType.Int32))
    fails[ArgumentError]("256, which uint8 cannot hold")(bytes.set(Array(1, 256)))
    fails[ArgumentError]("-1.0, which uint8 cannot hold")(bytes.set(Array(-1f, 0f)))
    fails[ArgumentError]("2147483648, which int32 cannot hold")(ints.set(Array(1L << 31)))
    assertEquals(bytes.toIntArray.toSeq ++ ints.toIntArray, Seq(7, 7, 7))
    assertValues(bytes.set(Array(0.0, 255.0)), 0, 255)
    assertEquals(ints.set(Array(Int.MinValue.toLong)).toIntArray.head, Int.MinValue)
  }

  scoped("a position gets a type that holds it") {
    for (dtype <- Seq(DType.UInt8, DType.Float16)) {
      val x = filled(3000, 0, dtype)
      x.slice(2049).set(1)
      assertValues(NDArray.api.argmax(x), 2049)
    }
  }
}
