#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "compat/bandwidths.hpp"
#include "compat/declarations.hpp"
#include "compat/expression.hpp"
#include "compat/function.hpp"
#include "compile/parameter.hpp"
#include "support/random_kernel.hpp"

namespace outspan::compat {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Among names whose functions tell what they were called with.
std::string evaluated(std::string_view text) {
  const auto echo = [](const Arguments& arguments) {
    std::string all;
    for (std::size_t i = 0; i < arguments.size(); ++i) all += describe(arguments[i]) + ";";
    return all;
  };
  const auto inner = make_object({.members = {method("f", echo)}});
  const auto root =
      make_object({.members = {method("DeviceArray", echo), method("f", echo), {"ns", constant(inner)}}});
  const auto value = parse_expression(text)(*root);
  return value.as<std::string>() != nullptr ? *value.as<std::string>() : describe(value);
}

TEST(Expression, ComputesAsCDoesIn64Bits) {
  EXPECT_EQ(evaluated("int[2 + 3 * 4][(2 + 3) * 4][7 - 2 - 1][17 / 3 % 4]"), "the text \"int\";14;20;4;1;");
  EXPECT_EQ(evaluated("::ns::f(65536 * 65536, -7 / 2, \"a\\\"b\", f) // done"),
            "4294967296;-3;the text \"a\\\"b\";a Function;");
}

TEST(Expression, NamesThePlaceOfAMistake) {
  for (const auto& [text, message] :
       std::map<std::string, std::string>{{"int[1 / 0]", "column 7. Write a divisor"},
                                          {"int[4294967296 * 4294967296]", "fits 64 bits"},
                                          {"int[99999999999999999999]", "63 bits"},
                                          {"int[1.5]", "has \".\" at column 6"},
                                          {"f(1,\n  )", "line 2, column 3"},
                                          {"f() f", "nothing more"},
                                          {"f /* open", "'*/'"},
                                          {"", "ends at column 1"},
                                          {std::string(100000, '('), "less nesting"}})
    EXPECT_THAT([&] { evaluated(text); }, ThrowsMessage<ArgumentError>(HasSubstr(message)));
}

TEST(Signature, MixesBothStyles) {
  const auto signature = Signature::parse("(pointer const, n: sint32, in: in pointer float /* ! */): void");
  EXPECT_EQ(signature.text(), "pointer const, n: sint32, in: in pointer float");
  EXPECT_TRUE(signature.parameters[0].is_const);
  EXPECT_TRUE(Signature::parse(" ").parameters.empty());
  for (const auto* text :
       {"pointer sint32 float", "pointer,", "long", "void", "x: pointer pointer", "(float"})
    EXPECT_THROW(Signature::parse(text), ArgumentError) << text;
}

TEST(Declaration, ManglesAsTheCompilerDoes) {
  EXPECT_EQ(Declaration::parse("cxx kernelName(n: sint32, x: inout pointer float)").symbol(),
            "_Z10kernelNameiPf");
  EXPECT_EQ(Declaration::parse("cxx a::b::k(in pointer float, pointer float, in pointer float)").symbol(),
            "_ZN1a1b1kEPKfPfS2_");
  EXPECT_EQ(Declaration::parse("cxx(sint32)").symbol(), "cxx");
  EXPECT_EQ(Declaration::parse("k<float, (4)>(pointer): void").name, "k<float, (4)>");
  EXPECT_FALSE(Declaration::parse("k<float, (4)>").signature);
  EXPECT_THROW(Declaration::parse("pointer, sint32"), ArgumentError);
}

TEST(Declaration, RandomSymbolsDemangleToWhatWasDeclared) {
  const std::vector<std::pair<std::string, std::string>> types{{"bool", "bool"},
                                                               {"char", "char"},
                                                               {"sint8", "signed char"},
                                                               {"uint8", "unsigned char"},
                                                               {"sint16", "short"},
                                                               {"uint16", "unsigned short"},
                                                               {"char16", "char16_t"},
                                                               {"char32", "char32_t"},
                                                               {"wchar", "wchar_t"},
                                                               {"sint32", "int"},
                                                               {"uint32", "unsigned int"},
                                                               {"sint64", "long"},
                                                               {"uint64", "unsigned long"},
                                                               {"sll64", "long long"},
                                                               {"ull64", "unsigned long long"},
                                                               {"float", "float"},
                                                               {"double", "double"}};
  for (unsigned seed = 0; seed < testing::seed_count(200); ++seed) {
    std::mt19937 random(seed);
    std::string declared = std::array{"k(", "a::k(", "a::a::bc::k("}.at(random() % 3), expected = declared;
    for (auto count = random() % 90; count > 0; --count) {
      const auto& [own, cpp] = types[random() % types.size()];
      const auto form = random() % 3;
      declared += std::array{"", "out pointer ", "in pointer "}.at(form) + own + (count > 1 ? ", " : "");
      expected += cpp + std::array{"", "*", " const*"}.at(form) + (count > 1 ? ", " : "");
    }
    ASSERT_EQ(demangled(Declaration::parse("cxx " + declared + ")").symbol()), expected + ")");
  }
}

TEST(Interface, RefusesMixturesAndTwins) {
  const auto interface = Interface::parse("kernels a::b { f() g(n: sint32) } ckernels { h() }", "k.nidl");
  ASSERT_EQ(interface.declarations.size(), 3);
  EXPECT_EQ(interface.declarations[1].symbol(), "_ZN1a1b1gEi");
  EXPECT_EQ(interface.declarations[2].symbol(), "h");
  EXPECT_THAT([] { Interface::parse("ckernels { f() }\r\nchostfuncs { g(): void }", "k.nidl"); },
              ThrowsMessage<ArgumentError>(HasSubstr("k.nidl has \"chostfuncs\" at line 2, column 1")));
  EXPECT_THROW(Interface::parse("kernels a { f() } kernels b { f() }", ""), ArgumentError);
}

constexpr const char* kLinks = "From,To,Bandwidth\n0,1,10.9\n1,0,20.2\n-1,0,7.5\n2,0,8\n";

TEST(Bandwidths, AreFlooredAndThenAveraged) {
  EXPECT_EQ(parse_bandwidths(kLinks, ""),
            (Bandwidths{{{0, 1}, 15}, {{1, 0}, 15}, {{-1, 0}, 7}, {{0, -1}, 7}, {{2, 0}, 4}, {{0, 2}, 4}}));
  EXPECT_THAT([] { parse_bandwidths("a,b,c\n\n0,1,fast\n", "links.csv"); },
              ThrowsMessage<ArgumentError>(HasSubstr("Line 3 of links.csv")));
}

TEST(Bandwidths, ReadTheSameHoweverTheyWereSaved) {
  std::string wide = "\xff\xfe";
  for (const char letter : std::string(kLinks)) wide += {letter, '\0'};
  for (const std::string& text :
       {std::string("\xef\xbb\xbf"
                    "From,To,Bandwidth\r\n0,1,10.9\r\n1,0,20.2\r\n-1,0,7.5\r\n2,0,8"),
        std::string("From,To,GB/s,Note\n0,1,10.9,slow\n1,0,20.2\n-1,0,7.5,\n2,0,8,\"a, b\"\n"),
        std::string("sep=;\nFrom;To;GB/s\n0;1;10,9\n1;0;20,2\n;;\n-1;0;7,5\n2;0;8;\n"),
        std::string("\n\nFrom,To,Bandwidth\r\r0, 1, 10.9\r \r\"1\",\"0\",\"20,2\"\r-1,0,7.5\r2,0,8\r\r"),
        std::string("\xef\xbb\xbf"
                    "0\t1\t10.9\n1\t0\t20.2\n-1\t0\t7.5\n2\t0\t8\n"),
        wide})
    EXPECT_EQ(parse_bandwidths(text, ""), parse_bandwidths(kLinks, "")) << text;
}

/// Damages `sample` at random. `parse` must return or throw ArgumentError, and must do each now and then.
void fuzz(const std::string& sample, const std::function<void(const std::string&)>& parse) {
  const std::vector<std::string> tokens{
      "(",     ")",   "[",  "]",  "{",    "}",        "::", ":", ",",       ";",
      "\"",    "\\",  "/*", "*/", "//",   "-",        "/",  "%", "0",       "9223372036854775807",
      "1e999", "nan", "\r", "\n", "cxx ", "pointer ", "<",  ">", "\xff\xfe"};
  unsigned accepted = 0, refused = 0;
  for (unsigned seed = 0; seed < testing::seed_count(4000); ++seed) {
    std::mt19937 random(seed);
    auto text = sample;
    for (auto edits = 1 + random() % 4; edits > 0; --edits) {
      const auto at = random() % (text.size() + 1), length = random() % 8;
      const std::array insertions{std::string(), tokens[random() % tokens.size()],
                                  std::string(1, static_cast<char>(random())),
                                  sample.substr(random() % sample.size(), random() % 16)};
      text.replace(at, random() % 16 == 0 ? text.size() : random() % 2 * length, insertions.at(random() % 4));
    }
    try {
      parse(text);
      ++accepted;
    } catch (const ArgumentError&) {
      ++refused;
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_GT(refused, 0);
}

TEST(Fuzz, Expressions) { fuzz("ns::f(\"a\\n\", float[(1 + 2) * 3][-4 / 5 % 6], ::f()) /* c */", evaluated); }

TEST(Fuzz, SignaturesSurviveBeingWrittenOut) {
  fuzz("cxx a::k(const pointer, n: sint32, x: inout pointer float, string): double",
       [](const std::string& text) {
         const auto declaration = Declaration::parse(text);
         if (!declaration.signature) return;
         const auto written = declaration.signature->text();
         Signature again;
         ASSERT_NO_THROW(again = Signature::parse(written)) << text;
         EXPECT_EQ(mangled("k", again), mangled("k", *declaration.signature));
         EXPECT_FALSE(declaration.symbol().empty());
       });
}

TEST(Fuzz, Interfaces) {
  fuzz(
      "hostfuncs a::b {\n f(x: in pointer float): void // c\n g(): sint32 }\nchostfuncs { h(n: uint8): bool "
      "}",
      [](const std::string& text) {
        for (const auto& declaration : Interface::parse(text, "").declarations)
          EXPECT_THAT(declaration.symbol(), HasSubstr(declaration.own_name()));
      });
}

TEST(Fuzz, BandwidthsStaySymmetric) {
  fuzz(kLinks, [](const std::string& text) {
    const auto links = parse_bandwidths(text, "");
    for (const auto& [ends, speed] : links) {
      EXPECT_GE(speed, 0);
      EXPECT_EQ(links.at({ends.second, ends.first}), speed);
    }
  });
}

}  // namespace
}  // namespace outspan::compat
