# Maven, Gradle and sbt: download from Maven Central, under both of its names.
api:
  - GET https://repo.maven.apache.org/maven2/**
  - GET https://repo1.maven.org/maven2/**
mirror:
  - {methods: GET, paths: /**}
