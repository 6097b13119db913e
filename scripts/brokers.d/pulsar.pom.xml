<!-- The Pulsar that scripts/brokers runs. Java's client comes with it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>querier</groupId>
  <artifactId>pulsar</artifactId>
  <version>1</version>
  <properties>
    <pulsar.version>4.2.4</pulsar.version>
  </properties>
  <!-- Without Pulsar's own list of versions, Maven picks OpenTelemetry jars that do not fit together. -->
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.pulsar</groupId>
        <artifactId>pulsar</artifactId>
        <version>${pulsar.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency>
      <groupId>org.apache.pulsar</groupId>
      <artifactId>pulsar-broker</artifactId>
      <version>${pulsar.version}</version>
    </dependency>
  </dependencies>
</project>
