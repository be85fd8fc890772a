#pragma once

#include <span>
#include <string>

namespace penstock::telemetry {

/// The process that sends.
struct Resource {
  std::string instance;  // Left out if it is empty.
  std::string version;
};

/// An ExportLogsServiceRequest in OTLP's JSON encoding, with a log record for each line of the audit log.
std::string encode_logs(std::span<const std::string> lines, const Resource& resource);

}  // namespace penstock::telemetry
