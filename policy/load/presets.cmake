# Compiles the default policy, its schema and the presets into penstock_load, as embedded.hpp declares them.
# Include it once that target exists.
block()
  set(default_file ${PROJECT_SOURCE_DIR}/configs/default.yaml)
  set(schema_file ${PROJECT_SOURCE_DIR}/configs/policy.schema.json)
  file(GLOB preset_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/presets/*.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${default_file} ${schema_file} ${preset_files})

  file(READ ${default_file} default_policy)
  file(READ ${schema_file} policy_schema)
  set(presets "")
  list(TRANSFORM preset_files REPLACE "^.*/(.*)\\.yaml$" "\\1" OUTPUT_VARIABLE names)
  list(SORT names)
  foreach(name IN LISTS names)
    file(READ ${PROJECT_SOURCE_DIR}/configs/presets/${name}.yaml text)
    string(APPEND presets "    {\"${name}\", R\"yaml(${text})yaml\"},\n")
  endforeach()

  configure_file(${CMAKE_CURRENT_LIST_DIR}/embedded.cpp.in embedded.cpp @ONLY)
  target_sources(penstock_load PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
endblock()
