# native/recursive.cpp
