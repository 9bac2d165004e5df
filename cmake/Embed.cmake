# cmake -DROOT=csrc -DFILES=a,b -DOUTPUT=file.cpp -P Embed.cmake writes the files that GPU kernels can include into
# a C++ source, as csrc/cuda/compiler.h declares them.
string(REPLACE "," ";" names "${FILES}")
set(rows "")
foreach(name ${names})
  file(READ ${ROOT}/${name} text)
  string(APPEND rows "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
string(SHA256 hash "${rows}")
file(WRITE ${OUTPUT} "#include \"cuda/compiler.h\"
namespace tg::kernels::cuda {
static constexpr EmbeddedFile kFiles[] = {
${rows}};
std::span<const EmbeddedFile> embedded_files() { return kFiles; }
const char* embedded_files_hash() { return \"${hash}\"; }
}
")
