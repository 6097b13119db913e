<!-- The Storm whose DRPC server scripts/brokers runs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>querier</groupId>
  <artifactId>storm-drpc</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>storm-server</artifactId>
      <version>2.8.2</version>
    </dependency>
  </dependencies>
</project>
