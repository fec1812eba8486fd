// A chain of element-wise operators in one pass: an epilogue with no kernel before it.

kernel void chain(OUTPUT(OUT, out), const Sizes s EPILOGUE_PARAMETERS) {
    SEEK(out);
    const int index = get_global_id(0) * WIDTH;
    if (index < s.elements)
        STORE(WIDTH, OUT, out, index, EPILOGUE((Vector)0, index, modulo(index, s.channels)));
}
