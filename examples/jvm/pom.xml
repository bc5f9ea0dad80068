<?xml version="1.0" encoding="UTF-8"?>
<!-- A project of its own, to copy. It needs Tenure's jar in the local repository; docs/jvm.md has the command. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tenure</groupId>
  <artifactId>tenure-examples</artifactId>
  <version>1</version>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <scala.version>2.13.18</scala.version>
    <tenure.version>1.0.0</tenure.version>
    <output>${project.basedir}/target</output>
    <strict>false</strict>
  </properties>

  <dependencies>
    <dependency>
      <groupId>tenure</groupId>
      <artifactId>tenure_2.13</artifactId>
      <version>${tenure.version}</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${output}/examples</directory>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <failOnWarning>${strict}</failOnWarning>
          <compilerArgs>
            <!-- A try-with-resources whose variable is unused is how scopes are meant to be written. -->
            <arg>-Xlint:all,-try,-classfile</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <!-- Only for Scala sources. -->
        <groupId>net.alchim31.maven</groupId>
        <artifactId>scala-maven-plugin</artifactId>
        <version>4.10.0</version>
        <configuration>
          <scalaVersion>${scala.version}</scalaVersion>
          <args>
            <arg>-Xlint:_</arg>
            <arg>-Werror:${strict}</arg>
          </args>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>compile</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
