# Gives the files of an installed Python package whose paths match a pattern; none if it is not installed.
function(package_files result package pattern)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(*(f.locate() for f in m.files('${package}')), sep=';')"
    OUTPUT_VARIABLE files OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  list(FILTER files INCLUDE REGEX "${pattern}")
  set(${result} "${files}" PARENT_SCOPE)
endfunction()
