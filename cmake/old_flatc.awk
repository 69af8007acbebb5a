# Gives the header of a flatc before 2.0.8 what later ones write: native tables that are aggregates
# or can be copied, and OpUnionTraits.
function write_table(i, name, copies) {
  for (i = 1; i <= count; ++i) {
    name = names[i]
    print "  " declarations[i] (name in initial ? " = " initial[name] : "{}") ";"
    copies = copies (i > 1 ? ", " : "") name "(copy_of(o." name "))"
  }
  if (!has_pointer) return
  print "  " table "() = default;"
  print "  " table "(const " table "& o);"
  print "  " table "(" table "&&) noexcept = default;"
  print "  " table "& operator=(" table "&&) noexcept = default;"
  print "  " table "& operator=(const " table "& o) { return *this = " table "(o); }"
  constructors = constructors "inline " table "::" table "(const " table "& o) : " copies " {}\n"
}

/^struct [A-Za-z0-9]+T : public flatbuffers::NativeTable/ {
  table = $2
  count = has_pointer = 0
  split("", initial)
  print
  next
}

table != "" && /^};/ {
  write_table()
  table = ""
}

table != "" && $1 != "typedef" {
  if (match($0, /^ +:? +[a-z_0-9]+\(.*\)(,| \{)$/)) {  # a line of the constructor's list
    sub(/^ +:? +/, "")
    sub(/\)(,| \{)$/, "")
    initial[substr($0, 1, index($0, "(") - 1)] = substr($0, index($0, "(") + 1)
  } else if (/;$/ && !/\(/) {  # a field
    gsub(/^ +|;$/, "")
    value = ""
    if (match($0, / = .*|\{\}$/)) {
      value = substr($0, RSTART + 3)
      $0 = substr($0, 1, RSTART - 1)
    }
    declarations[++count] = $0
    names[count] = $NF
    if (value != "") initial[$NF] = value
    if (/unique_ptr/) has_pointer = 1
  }
  next
}

/not copyable/ {
  print "      value = new " $3 "(*static_cast<const " $3 "*>(u.value));"
  next
}

/^}  \/\/ namespace fb/ {
  print "template <class T> const T& copy_of(const T& value) { return value; }"
  print "template <class T> std::unique_ptr<T> copy_of(const std::unique_ptr<T>& table) {"
  print "  return table ? std::make_unique<T>(*table) : nullptr;"
  print "}"
  print "template <class T> auto copy_of(const std::vector<std::unique_ptr<T>>& tables) {"
  print "  std::vector<std::unique_ptr<T>> copies;"
  print "  for (const auto& table : tables) copies.push_back(copy_of(table));"
  print "  return copies;"
  print "}"
  print constructors
  if (!has_traits) print "template <class T> struct OpUnionTraits : OpTraits<typename T::TableType> {};"
}

/struct OpUnionTraits/ { has_traits = 1 }

{ print }
