// Declarations of what host code uses most from the C++ library, so that the launches among it still make sense.
#pragma once

#include "std.h"

namespace std {

template <class Element> struct vector {
  template <class... Args> vector(const Args &...);
  size_t size() const;
  Element *data() const;
  Element *begin() const;
  Element *end() const;
  Element &operator[](size_t) const;
  void push_back(const Element &);
  void resize(size_t);
};

struct string {
  string(const char * = "");
  const char *c_str() const;
};

struct ostream {
  template <class Value> ostream &operator<<(const Value &);
};
extern ostream cout, cerr;
extern const char endl;

} // namespace std
