# native/ranks.cpp
