# Maven, Gradle and sbt: download from Maven Central, under both of its names, and from Gradle's and Google's
# repositories.
api:
  - GET https://repo.maven.apache.org/maven2/**
  - GET https://repo1.maven.org/maven2/**
storage:
  - GET https://plugins.gradle.org/m2/**
  - GET https://plugins-artifacts.gradle.org
  - GET https://services.gradle.org/distributions/**
  - GET https://services.gradle.org/versions/**
  - GET https://downloads.gradle.org/distributions/**
  # Distributions redirect to these two.
  - GET https://github.com/gradle/gradle-distributions/releases/download/**
  - GET https://release-assets.githubusercontent.com
  - GET https://dl.google.com/dl/android/maven2/**
  - GET https://maven.google.com
mirror:
  - {methods: GET, paths: /**}
