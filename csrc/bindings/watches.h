// Remembers what Python objects hold, and tells quickly whether they still do.
//
// It keeps alive only what holds nothing else, such as numbers and text, and the objects at which a walk
// begins. All other pointers are borrowed, so that a recording keeps no model alive. That is safe because an
// object is watched only after one that holds it, and checked in the same order: if the holder is unchanged,
// then the pointer leads to a live object. It may be a new one at the old address, but that passes only if it
// has the same class and holds the same things, and then no function can tell the two apart.
#pragma once

#include <unordered_set>

#include "bindings/python.h"

namespace tg::python {

class Watches {
 public:
  // `roots` are objects that the caller shows again at each check.
  explicit Watches(const py::list& roots);

  // Watches all that the garbage collector sees in an object, and a dict's keys. Returns the parts that are
  // more than plain values, or None without watching if there are more than `most`. With `only_entries`, a
  // subclass of dict counts as a plain one, which is far quicker to check.
  py::object add(py::handle object, int64_t most, bool only_entries);
  // Watches some entries of a dict, or their absence.
  void add_entries(const py::dict& dict, const py::list& keys);
  // Keeps an object alive, so that its address alone stands for it.
  void keep(py::handle object);
  // Notes which of the call's tensors are also among the watched objects.
  void note_arguments(const py::list& tensors);

  // None, or the first object that differs, with the key that does if it is a dict.
  py::object first_change(py::handle roots, py::handle tensors);
  int64_t size() const { return std::ssize(parts_); }

  int traverse(visitproc visit, void* arg) const;
  void clear();

 private:
  enum class Kind : uint8_t { Object, Dict, DictSubclass, Entries, Class, Tensor };

  struct Part {
    PyObject* object;  // null for an entry that is absent
    bool is_plain;     // it is kept, and an equal value does as well

    bool is(PyObject* other) const;
  };
  struct Watch {
    PyObject* object;
    PyTypeObject* type;
    uint64_t version;  // of a dict or class when it was last compared, or 0; of a tensor, its id
    uint32_t begin, end;
    Kind kind;
  };

  static Kind kind_of(PyObject* object);
  template <class Visit>
  static bool all_parts(PyObject* object, Kind kind, Visit& visit);
  void append(PyObject* object, Kind kind, const std::vector<PyObject*>& parts);
  bool holds(Watch& watch) const;
  py::object changed_key(const Watch& watch) const;

  std::vector<Watch> watches_;
  std::vector<Part> parts_;
  std::vector<PyObject*> roots_;
  std::vector<py::object> kept_;
  std::unordered_set<PyObject*> vouched_;  // kept, a root, or a part of something watched
  std::vector<bool> are_arguments_watched_;
};

void bind_watches(py::module_& module);

// As `cast<T&>`, which looks the class up by its name each time: a twentieth of a short replay.
template <class T>
T& instance_of(py::handle object) {
  static const py::detail::type_info* const type = py::detail::get_type_info(typeid(T));
  py::detail::type_caster_generic caster(type);
  return caster.load(object, false) && caster.value ? *static_cast<T*>(caster.value) : object.cast<T&>();
}

}  // namespace tg::python
